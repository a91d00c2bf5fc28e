def test_a_table_does_not_replace_a_kernel(tune, project):
    (kernel := project / "kernel.cu").write_text("mine")
    assert "would overwrite" in tune("--output", kernel).stderr and kernel.read_text() == "mine"
