"""Search, pictures, speech and video, bought by the agent from the real server."""

from decimal import Decimal

import pytest
from support import media, searching
from support.chat import Chat
from support.cloud import ONE_REPLY
from support.server import Refusal, use
from support.user import eventually


def offer(cloud, studio, search=None, model=None):
    cloud.env |= {"MEDIA_KEY": media.KEY, "BRAVE_API_KEY": searching.KEY}
    where = f'base_url = "{cloud.user.keep(studio).url}/v1"\napi_key_env = "MEDIA_KEY"\nmodel = "m"'
    prices = {"image": 0.04, "speech": 0.02, "video": 0.1}
    tables = [f"[{medium}.own]\n{where}\nprice = {price}" for medium, price in prices.items()]
    if search:
        tables.append(f'[search]\nservice = "brave"\nbase_url = "{cloud.user.keep(search).url}"')
    return cloud.start("\n".join(tables), fast=model or Chat("Hi."))


def test_the_agents_tools_are_served_and_billed(cloud, user):
    calls = [use("image", prompt="private-words", path="a.png"), use("speech", text="x" * 500, path="a.mp3")]
    calls += [use("video", prompt="A cat", path="a.mp4"), use("web_search", query="private-words")]
    offer(cloud, studio := media.Studio(), searching.Brave(searching.PAGES), model := Chat(*calls, "Done."))
    (person := cloud.add()).uses(user, '[web_search]\nservice = "talos"')
    ran = user.run("--budget", "1")
    assert "docs.example.org/vec" in model.results()[-1]
    assert (user.get("a.png"), user.get("a.mp3"), user.get("a.mp4")) == (media.picture(), media.SOUND, media.CLIP)
    charged = {one["kind"]: one["usd"] for one in person.charges if one["kind"] not in ("model", "grant")}
    assert charged == {"search": "-0.005250", "image": "-0.042000", "speech": "-0.010500", "video": "-0.420000"}
    assert 5 - person.credit == Decimal("0.47775") + len(model.requests) * ONE_REPLY
    assert (ran["cost_usd"], len(studio.bought)) == (pytest.approx(float(5 - person.credit), abs=1e-9), 3)
    assert "private-words" not in repr([cloud.replicas[0].events(), cloud.sql("SELECT * FROM entries")])
    model.script = [calls[-1], "Done."]
    assert "about $0.0053, paid with your talos credit" in user.talos("-p", "Again.").err


def test_an_automatic_size_and_half_a_character_are_taken(cloud):
    offer(cloud, media.Studio(), searching.Brave(searching.PAGES))
    person = cloud.add()
    assert all(person.openai().images.generate(prompt="x", size=size).data[0].b64_json for size in ("auto", None))
    assert person.post("/v1/search", content=rb'{"query": "vec \ud800"}').json()["results"]


def test_what_fails_or_is_not_covered_costs_nothing(cloud):
    studio = media.Studio(image=[Refusal(500, {}), Refusal(200, {"data": []})], speech=[Refusal(200, b"<html>")])
    offer(cloud, studio)
    person, poor = cloud.add(), cloud.add("b@example.com", "0.01")
    assert [person.post("/v1/images/generations", {"prompt": "x"}).status_code for _ in range(2)] == [503, 503]
    assert person.post("/v1/audio/speech", {"input": "x"}).status_code == 503
    assert person.post("/v1/images/generations", {"prompt": "x", "n": 9}).status_code == 400
    assert person.post("/v1/search", {"query": "x"}).status_code == 404
    assert poor.post("/v1/images/generations", {"prompt": "x"}).status_code == 402
    studio.statuses = ["failed"]
    job = person.post("/v1/videos", {"prompt": "x"}).json()["id"]
    assert person.held == Decimal("0.42")
    assert person.get(f"/v1/videos/{job}").json()["error"]["message"] == "It was blocked."
    assert (person.credit, person.held, len(studio.bought)) == (5, 0, 4)


def test_a_video_that_nobody_collects_is_charged_once_after_a_crash(cloud):
    (studio := media.Studio()).statuses = ["in_progress"]
    replica = offer(cloud, studio)
    job = (person := cloud.add()).post("/v1/videos", {"prompt": "x"}).json()["id"]
    replica.kill()
    replica = cloud.start()
    assert (person.held, person.get(f"/v1/videos/{job}/content").status_code) == (Decimal("0.42"), 409)
    replica.kill()
    studio.statuses = ["completed"]
    cloud.start()
    eventually(lambda: person.held == 0)
    assert (person.get(f"/v1/videos/{job}/content").content, person.credit) == (media.CLIP, Decimal("4.58"))
