from helpers.skills import contract


def test_mda_has_no_room_for_build_metadata(export):
    result = export(contract(skill={"name": "demo", "version": "1.0.0+build.5"}), "mda")
    assert any(line.startswith("skill.version") for line in result["lossy"])
    assert "build.5" not in str(result["metadata"])
