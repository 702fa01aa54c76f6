import re
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_each_fault_on_the_guarantees_page_names_tests_that_exist():
    page = (TESTS.parent / "docs/guarantees.md").read_text()
    rows = re.findall(r"^\| (\d+) \|.*\| (.*) \|$", page, re.M)

    assert [int(number) for number, _ in rows] == list(range(1, 31))
    for number, cell in rows:
        for named in cell.split(", "):
            file, words = re.fullmatch(r"`(\S+)` `(\w+)`", named).groups()
            tests = re.findall(r"^(?:async )?def (test_\w+)", (TESTS / file).read_text(), re.M)
            assert len([test for test in tests if words in test]) == 1, f"fault {number}: {named}"
