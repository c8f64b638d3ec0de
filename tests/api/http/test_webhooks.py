from tests.support.http import problem
from tests.support.imports import LEADS, people
from tests.support.receiver import receiving


def test_a_webhook_is_managed_over_http_and_served_by_the_worker(api):
    admin = api.admin
    with receiving() as receiver:
        hook = admin.ok("POST", "webhooks", json={"url": receiver.url})
        path = f"webhooks/{hook['id']}"
        runs = [admin.run(LEADS, people(1, start)).rpartition("/")[2] for start in (1, 2)]
        assert [receiver.next().verified(hook["secret"])["data"]["run_id"] for _ in runs] == runs

        newest = admin.ok("GET", f"{path}/deliveries", params={"limit": 1})
        oldest = admin.ok("GET", f"{path}/deliveries", params={"before": newest["next"]})
        (delivery,) = oldest["deliveries"]
        rotated = admin.ok("POST", f"{path}/rotate")
        assert admin.ok("POST", f"{path}/redeliver", json={"delivery": delivery["id"]}) == {"queued": 1}
        again = receiver.next()

    assert (again.headers["webhook-id"], again.verified(rotated["secret"])) == (
        delivery["id"],
        delivery["body"],
    )
    assert "whsec_" not in admin.get("webhooks").text
    assert problem(admin.post(f"{path}/redeliver", json={"delivery": "\0"})) == (404, "DELIVERY_NOT_FOUND")
    assert problem(admin.post("webhooks", json={"url": "not an address"})) == (422, "BAD_URL")
    assert problem(api.client("operator").get("webhooks")) == (403, "ROLE_NEEDED")
    assert problem(api.client(org="other").delete(path)) == (404, "WEBHOOK_NOT_FOUND")
    admin.ok("DELETE", path)
    assert admin.ok("GET", "webhooks") == {"webhooks": []}
