from xml.etree import ElementTree

from ipusim.views.picture import save_picture


def test_a_picture_holds_the_text_in_colour_and_names_no_host(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    path = tmp_path / "view.svg"
    save_picture(path, lambda console: console.print("<a>&[bold]", style="red"), "a & b")
    words = "".join(ElementTree.parse(path).getroot().itertext())
    assert "<a>&[bold]" in words
    assert "#ec6868" in words
    assert path.read_text().count("http") == 1  # the name of SVG's namespace
