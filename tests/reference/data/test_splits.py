import numpy as np
import pandas as pd
import pytest

from reference.core.options import Options
from reference.data.rows import labeled_rows, without_copies
from reference.data.splits import folds, split
from reference.data.tables.table import as_table
from tests.reference.samples import loans


def rows_of(frame, **options):
    return without_copies(labeled_rows(as_table(frame), Options(**options))[0])[0]


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_row_keeps_its_side_when_the_reference_grows_or_is_shuffled(with_ids):
    frame = loans(1000).assign(id=range(1000)) if with_ids else loans(1000)
    before, after = split(rows_of(frame[:600])), split(rows_of(frame.sample(frac=1, random_state=0)))
    assert all(set(old.contents()) < set(new.contents()) for old, new in zip(before, after, strict=True))
    assert not set(after[0].contents()) & set(after[1].contents())
    assert len(after[1]) == pytest.approx(500, abs=50)


def test_a_group_lies_on_one_side_and_calibrates_as_one_row():
    rows = rows_of(loans(1000).assign(customer=np.arange(1000) % 100), group="customer")
    fitted, calibration = split(rows)
    assert not set(fitted.groups) & set(calibration.groups)
    assert len(calibration) == len(set(calibration.groups)) == 100 - len(fitted) / 10
    assert pd.Series(folds(rows).of).groupby(rows.groups).nunique().max() == 1


def test_rows_that_were_not_sampled_at_random_never_calibrate():
    rows = rows_of(loans(200))
    rows.sampled[:100] = False
    fitted, calibration = split(rows)
    assert len(calibration) > 30
    assert calibration.sampled.all()
    assert (~fitted.sampled).sum() == 100


def test_copies_share_a_fold_even_under_other_ids():
    fold_of = folds(rows_of(pd.concat([loans(100)] * 2).assign(id=range(200)))).of
    assert fold_of[:100].tolist() == fold_of[100:].tolist()
    assert np.bincount(fold_of).tolist() == [40] * 5
