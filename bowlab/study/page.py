"""A report's page. It needs no network and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd

from bowlab.study.typesetting import OURS, to_html

_VERDICTS = (
    "A claim is supported if its whole 95% interval agrees with it, not supported if none of it "
    "does, and otherwise inconclusive. Below is each claim's primary comparison. The tables give "
    "units and settings, and the other comparisons, which are also inconclusive if they fail "
    "Holm's adjustment for their number."
)
_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-size: 13px; display: block; overflow-x: auto }
th, td { text-align: left; padding: .2em .7em; border-bottom: 1px solid #ddd }
figure { margin: 1.5em 0 } figcaption { color: #444; font-size: 13px; max-width: 60em }
img { max-width: 100% } h2 { margin-top: 2em } summary { cursor: pointer }
ol > li { margin-top: .6em } ol > li > a { font-weight: 600 } ol ul { padding-left: 1em }
ol ul li { font-size: 13px } .estimate { white-space: nowrap }
.quantity { color: #555 }
@media (max-width: 40em) {
  ol { padding-left: 1.2em } .verdicts thead { display: none }
  .verdicts tbody, .verdicts tr, .verdicts td { display: block; border: 0; padding: 0 }
  .verdicts tr { padding: .5em 0; border-bottom: 1px solid #ddd }
  .verdicts td:first-child { font-weight: 600 }
  .published td:last-child:not(:empty)::before { content: "published: " }
}
"""


class Item(NamedTuple):
    kind: str  # "figures", "tables" or "verdicts"
    name: str
    caption: str
    files: Mapping[str, bytes]
    table: pd.DataFrame | None = None


class Chapter(NamedTuple):
    heading: str
    answers: Sequence[Mapping[str, str]]  # the readable rows of the primary comparisons
    items: Sequence[Item]


def html(chapters: Sequence[Chapter], methods: str) -> str:
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>bowlab report</title>'
    head += f'<meta name="viewport" content="width=device-width"><style>{_CSS}</style>'
    contents, body = [], []
    for number, (heading, answers, items) in enumerate(chapters, 1):
        link = f'<a href="#part{number}">{escape(heading)}</a>'
        contents.append(f"<li>{link}{_answers(answers)}</li>")
        body += [f'<h2 id="part{number}">{escape(heading)}</h2>', *map(_item, items)]
    top = ["<h1>Visual codebooks: results</h1>"]
    top += [f"<p>{_VERDICTS}</p>"] if any(chapter.answers for chapter in chapters) else []
    top += ["<ol>", *contents, '<li><a href="#methods">Methods</a></li></ol>']
    return "\n".join([head, *top, *body, f'<h2 id="methods">Methods</h2><p>{escape(methods)}</p>'])


def _answers(rows: Sequence[Mapping[str, str]]) -> str:
    """A line for each claim and quantity, with its verdict on each dataset."""
    found: dict[str, list[str]] = {}
    for row in rows:
        where = f" on {escape(row['dataset'])}" if row.get("dataset") else ""
        estimate = f'<span class="estimate">{escape(row[OURS])}</span>'
        said = f"<strong>{escape(row['verdict'])}</strong>{where}, {estimate}"
        if remarks := row.get("remarks", "").removeprefix("primary").removeprefix("; "):
            said += f' <span class="quantity">[{escape(remarks)}]</span>'
        asked = f"“{escape(row.get('claim', ''))}”"
        if row.get("quantity"):
            asked += f' <span class="quantity">({escape(row["quantity"])})</span>'
        found.setdefault(asked, []).append(said)
    lines = [f"<li>{asked}: {'; '.join(said)}</li>" for asked, said in found.items()]
    return f"<ul>{''.join(lines)}</ul>" if lines else ""


def _item(item: Item) -> str:
    links = [
        f'<a href="{quote(name)}">{name.rpartition(".")[2].upper()}</a>' for name in item.files
    ]
    caption = f"<figcaption>{escape(item.caption)} {' '.join(links)}</figcaption>"
    if item.table is None:
        name = f"figures/{item.name}.png"
        png = item.files[name]
        width = int.from_bytes(png[16:20]) * 0.6  # its header's pixels, at 120 to the inch
        image = f'<img width="{width:.0f}" alt="{escape(item.name)}"'
        image += f' src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        return f'<figure><a href="{quote(name)}">{image}</a>{caption}</figure>'
    if item.kind == "verdicts":  # on a phone each row is a card, without headings
        order = ["claim", "dataset", "quantity", OURS, "verdict", "remarks", "published"]
        table = item.table.filter(order)
        kinds = "verdicts published" if "published" in table else "verdicts"
        return f'<figure class="{kinds}">{to_html(table)}{caption}</figure>'
    shown = f"<figure>{to_html(item.table)}{caption}</figure>"
    return f"<details><summary>Table: {escape(item.name)}</summary>{shown}</details>"
