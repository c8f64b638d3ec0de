import pytest

from tests.support.http import running_api


@pytest.fixture
def api(environment):
    with running_api(environment) as api:
        yield api
