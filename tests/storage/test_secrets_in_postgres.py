"""What keeps secrets out, and follows a check's folder, on either backend."""


def test_doctor_names_a_memory_that_holds_a_secret(machine, backend):
    key = machine.add("Publish with ghp_" + "a1B2" * 9, "--capture-mode", "manual")

    checks = {check["id"]: check for check in machine.json("doctor", code=None)["checks"]}
    assert checks["stored-secrets"]["details"] == {"memories": [key]}


def test_a_failure_keeps_its_folder(machine, backend):
    def after(verb, folder, **more):
        return machine.context(verb, tool_name="Bash", tool_input={"command": f"cd {folder} && npm test"}, **more)

    after("capture-failure", "api", error="Error: no cart")

    assert "passes now" not in after("after-tool", "web", tool_response={})
    assert "passes now" in after("after-tool", "api", tool_response={})
