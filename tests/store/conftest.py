import pytest

from zmem.model.memory import new_id


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.real), "url"])
def anywhere(request, machine):
    """The machine, with its memories in each place in turn. On the shared server it has a project of its own."""
    if request.param == "postgresql":
        machine.env["ZMEM_DATABASE"] = request.getfixturevalue("postgres").new_database()
    if request.param == "url":
        site, name = request.getfixturevalue("site"), new_id()
        machine.cwd = machine.repo("own", f"git@github.com:contract/{name}.git")
        token = site.token_for(name, namespaces=(f"project:github.com/contract/{name}",))
        machine.env |= {"ZMEM_URL": site.url, "ZMEM_TOKEN": token, "ZMEM_URL_DEADLINE": "20"}
    return machine
