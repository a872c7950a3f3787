from pathlib import Path

import pytest
from skilltrial.errors import InputError
from skilltrial.harness.settings import find_settings_file, read_settings


def test_a_skill_cannot_bring_its_own_settings(apple):
    (apple / "skilltrial.yaml").write_text("skills: {apple: {network: true}}")
    with pytest.raises(InputError, match="--config"):
        find_settings_file(apple)


@pytest.mark.parametrize("models", ["scripted/careful", "[scripted/careful]", "\n  scripted/careful:"])
def test_models_can_be_a_name_a_list_or_a_mapping(project_folder, models):
    Path("skilltrial.yaml").write_text(f"models: {models}\n")
    assert list(read_settings(find_settings_file(project_folder)).models) == ["scripted/careful"]
