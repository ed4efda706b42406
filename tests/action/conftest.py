from functools import partial

import pytest

from helpers.act import act, copy_of_this_repository


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    return copy_of_this_repository(tmp_path_factory.mktemp("published"))


@pytest.fixture
def run_workflow(sandbox, published, tmp_path_factory):
    return partial(act, scratch=tmp_path_factory.mktemp("act"), action=published)
