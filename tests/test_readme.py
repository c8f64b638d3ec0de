import re
import shlex
from pathlib import Path

from api.sandbox import serving
from domain.setup import parse_setup

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_its_commands_import_a_file(cli):
    (cli.folder / "examples").symlink_to(ROOT / "examples")
    (commands,) = (block for block in blocks("sh") if block.startswith("rowledger"))

    with serving("zoho") as (url, crm):
        for line in commands.replace("http://127.0.0.1:8100", url).splitlines():
            cli(*shlex.split(line)[1:])

    results = (cli.folder / "results.csv").read_text(encoding="utf-8-sig")
    # One line of the file repeats another, and finds both of its records made.
    assert (results.count(",Written,"), results.count(",Skipped,")) == (340, 1)
    assert all(account["id"] in results for account in crm.records("Accounts"))


def test_its_setup_is_well_formed():
    assert [parse_setup(block).module_names for block in blocks("yaml")] == [["Accounts", "Contacts"]]


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8"))
    ]

    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
