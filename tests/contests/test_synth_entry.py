from click.testing import CliRunner

from crawler.cli import main


def test_init_writes_the_entry_and_nothing_over_a_players_file(tmp_path):
    def init(folder):
        return CliRunner().invoke(main, ["init", "synth", "--out", str(tmp_path / folder)])

    assert init("new").exit_code == 0
    assert "crunch-synth" in (tmp_path / "new/requirements.txt").read_text().split()
    assert (tmp_path / "new/vendor/crawler/contests/synth.py").exists()
    (tmp_path / "requirements.txt").write_text("mine")
    assert "requirements.txt exists already" in init("").output
    assert (tmp_path / "requirements.txt").read_text() == "mine"
    assert not (tmp_path / "main.py").exists()
