import pandas as pd
import pytest

from gazerig.studies.report.answers import change, verdict


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([1.0], [2.0], "Yes, in the one seed run."),
        ([2.0], [1.0], "No, the reverse, in the one seed run."),
        ([1.0], [1.02], "No clear difference."),
        ([1.0, 1.1, 0.9], [2.0, 2.1, 1.0], "Yes."),
        ([1.0, 1.0, 1.5], [2.0, 2.0, 1.4], "The seeds disagree."),
    ],
)
def test_the_verdict_follows_the_numbers(ours, theirs, expected):
    assert verdict(pd.Series(ours), pd.Series(theirs)) == expected


def test_changes_are_worded_by_size():
    pairs = [(5, 150), (0.9, 1), (1.5, 1), (1, 1)]
    assert [change(*pair) for pair in pairs] == [
        "30.0× lower",
        "10% lower",
        "50% higher",
        "the same",
    ]
