import pytest
from hypothesis import settings

import bayesroc as br

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bank():
    return br.datasets.load_bank_marketing()


@pytest.fixture(scope="session")
def bank_posterior(bank):
    return br.fit(bank["label"], bank["score"], rng=0)
