import re

from kibitzer_site.api import api


def test_every_reading_takes_its_own_query_keys_and_no_other(admin_client):
    readings = {path: item["get"] for path, item in api.get_openapi_schema()["paths"].items() if "get" in item}
    assert len(readings) > 30
    for path, operation in readings.items():
        own = {each["name"]: "1" for each in operation["parameters"] if each["in"] == "query"}
        url = re.sub(r"\{\w+\}", "1", path)
        assert b"no such query key" not in admin_client.get(url, own).content, path
        assert admin_client.get(url, {"limt": 1}).status_code in (401, 422), path


def test_the_refusal_names_the_keys_that_there_are(admin_client):
    (fault,) = admin_client.get("/api/iterations?verdit=worse").json()["detail"]
    assert fault["loc"] == ["query", "verdit"] and "verdict" in fault["msg"]
