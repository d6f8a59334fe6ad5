"""A SKILL.md, with its front matter."""

import json

import msgspec

from talos._base.errors import UsageError
from talos._extend import front_matter
from talos._extend.skills.finding import read_skill, slug

LONGEST = 600


def check(data, scratch):
    skill = read(data, scratch)
    if skill:
        assert msgspec.json.encode(skill)
        assert skill[0].name.strip(".") == slug(skill[0].name).strip(".") or len(skill[0].name) == 64
        assert "\n" not in skill[0].description
    text = data.decode(errors="replace")
    if text.encode() == data and not {"\r", "\0"} & set(text):
        for twin in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
            assert read(twin, scratch) == skill, "it matters how the file is saved"
    words = " ".join("".join(filter(str.isprintable, text[:200])).split())
    for quoted in (json.dumps(words, ensure_ascii=False), "'" + words.replace("'", "''") + "'", f">\n  {words}"):
        fields, body = front_matter.split(f"---\ndescription: {quoted}\nname: a\n---\nBody", "f")
        assert (front_matter.words(fields, "description"), fields["name"], body) == (words, "a", "Body")


def read(data, scratch):
    (scratch / "SKILL.md").write_bytes(data)
    try:
        return read_skill(str(scratch))
    except UsageError as error:
        message = str(error)
    assert message.startswith(str(scratch / "SKILL.md")), "the file is not named"
    return None


SEEDS = [
    one.encode()
    for one in (
        "---\nname: a # why\ndescription: Use when: it rains\nuser-invocable: no\n---\nBody\n",
        "\ufeff\n--- \r\n  Name: 'It''s'\r\n  description: >-\r\n    Folded é\r\n...\r\n",
        '---\n"description": "Say \\"hi\\" \\u00e9"\nargument-hint: [a] [b]\ntools:\n- a\n- {b: &c [d], e: *c}\n---\n',
        "---\n# Remark\nname: !!str |\n\ta\nwhen_to_use:\n  Runs on\nand on\n---",
        "# Only a title\n",
    )
]
WORDS = [*"""--- ... : - ? # | > " ' [ ] { } &a *a !a %YAML << "\\ud800" "\\U99999999" name description""".split()]
WORDS += ["\n", "\r", "\t", "\x85", "\u2028", "\u00a0", "\ufeff", "\x1a", "İ", "[" * 400, "# coding: latin-1\n"]
FOUND = {}
