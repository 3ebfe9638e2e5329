import pytest
from tests.support.site import Site


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def shared_site(request, tmp_path_factory):
    kafka = request.getfixturevalue("kafka_address") if request.param == "kafka" else None
    site = Site(tmp_path_factory.mktemp("site"), kafka)
    yield site
    site.close()
