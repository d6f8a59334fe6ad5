#!/bin/sh
python3 - <<'PYTHON'
import http.client, json

server = http.client.HTTPConnection("127.0.0.1", int(open("/app/port").read()), timeout=30)
server.request("GET", "/totals.json")
totals = json.load(server.getresponse())
assert totals == {"Forge": 120079, "Harbour": 1999, "Mill, North": 710}, totals
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
