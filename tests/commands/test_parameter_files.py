import pytest

from bowlab import InputError
from bowlab.commands.parameter_files import parse_value, read_parameter_file


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e3", 1000), ("1.5E+03", 1500), ("1e-3", 0.001), ("0.5", 0.5), ("1_000", 1000)],
        *[("010", 10), ("089", 89), ("[05, 010]", [5, 10]), ("0x10", 16), ("'010'", "010")],
        *[("1:30", "1:30"), ("2024-03-01", "2024-03-01"), ("1e3x", "1e3x")],
        *[("None", None), ("[None, null]", [None, None]), ("no", False)],
    ],
)
def test_values_mean_what_people_mean(tmp_path, text, value):
    (tmp_path / "mine.yaml").write_text(f"name: {text}\n")
    assert repr(read_parameter_file(tmp_path / "mine.yaml")["name"]) == repr(value)
    assert repr(parse_value(text)) == repr(value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"step: 1\nstep: 2\n", "sets step twice"),
        ("datasets: [a,\xa0b]\n".encode(), "no-break spaces"),
        (b"step = 1\n", "name: value"),
        ("datasets: [café]\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_refused_file_gets_its_cause(tmp_path, content, cause):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_parameter_file(tmp_path / "mine.yaml")
