import pytest

from zmem.storage.location import from_bsd_mounts, shared_place


@pytest.mark.parametrize("kind", ["9p", "drvfs", "virtiofs"])
def test_a_folder_shared_with_another_system_is_recognised(tmp_path, kind):
    mounts = f"/dev/sda / ext4 rw\nC: {tmp_path.resolve() / 'c'} {kind} rw\n"
    assert kind in shared_place(tmp_path / "c" / "store.sqlite", tmp_path, mounts)
    assert not shared_place(tmp_path / "store.sqlite", tmp_path, mounts)


@pytest.mark.parametrize(
    "folder", ["Dropbox", "Dropbox (Acme)", "Library/CloudStorage/OneDrive-Personal", "Library/Mobile Documents/docs"]
)
def test_doctor_warns_of_a_store_in_a_synced_folder(machine, folder):
    (machine.home / folder).mkdir(parents=True)
    assert "synced folder" not in machine.run("doctor", code=None).stdout
    machine.env["ZMEM_DATA"] = str(machine.home / folder / "zmem")
    machine.add("Run make check.")
    assert "synced folder" in machine.run("doctor", code=None).stdout


def test_a_folder_that_syncthing_marks_is_recognised_anywhere(tmp_path):
    (tmp_path / "notes" / ".stfolder").mkdir(parents=True)
    assert "synced folder" in shared_place(tmp_path / "notes" / "zmem" / "store.sqlite", tmp_path / "home", "")


def test_a_network_folder_is_recognised_in_the_mounts_of_macos(tmp_path):
    volume = tmp_path.resolve() / "my nas"
    mounts = from_bsd_mounts(f"/dev/disk3 on / (apfs, local)\n//nas/home on {volume} (smbfs, nodev, nosuid)\n")
    assert "smbfs" in shared_place(volume / "store.sqlite", tmp_path, mounts)
