"""Example data."""

from importlib.resources import files

import pandas as pd

__all__ = ["load_bank_marketing"]


def load_bank_marketing() -> pd.DataFrame:
    """Load 3,000 scored sales calls of a Portuguese bank.

    The calls and their outcomes are a random sample of Bank Marketing by S. Moro, P. Rita and
    P. Cortez (UCI Machine Learning Repository, doi:10.24432/C5K306), under CC BY 4.0. The scores
    were added, from models fitted on other rows of that data set.

    Returns
    -------
    pandas.DataFrame of shape (3000, 5)
        ``label`` (1 if the client subscribed), ``score`` (gradient boosting), ``score_b`` (a
        second model), ``group`` (the month) and ``amount`` (the balance, which can be negative).

    Examples
    --------
    >>> import bayesroc as br
    >>> list(br.datasets.load_bank_marketing().columns)
    ['label', 'score', 'score_b', 'group', 'amount']
    """
    with files(__name__).joinpath("bank_marketing.csv").open("rb") as file:
        return pd.read_csv(file)
