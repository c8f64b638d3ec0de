import pytest

from api.sandbox import make_sandbox
from tests.support.sandbox import Clock


@pytest.fixture
def zoho():
    return make_sandbox("zoho", clock=Clock())
