"""Rows to predict are read in the unit that was trained on, or refused."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bench.contracts import Feature, InputError
from bench_tables import blocks
from bench_tables.file import blocks_to_predict, rows_to_predict

DRAWS = range(20)


def text(values, name="c", units=None):
    rows = [f"{value},{row % 7}" for row, value in enumerate(values)]
    return "\n".join([f"{name},y", *([f"{units},kg"] if units else []), *rows])


def workbook(values, shown="0%", left=0):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("R&D")
    sheet.append([*[None] * left, "c", "y"])
    for row, value in enumerate(values):
        sheet.append([*[None] * left, value, row % 7])
        sheet.cell(row + 2, left + 1).number_format = shown
    book.save(saved)
    return saved.getvalue()


def features(table):
    return [Feature(each.name, each.levels, each.unit) for each in table.features]


def first(table):
    return table.features[0].values


@pytest.mark.parametrize("seed", DRAWS)
def test_percentages_are_the_same_in_text_and_in_a_workbook(read, seed):
    rng = np.random.default_rng(seed)
    percent = rng.integers(1, rng.choice([8, 50, 300]), 30)
    shown = rng.choice(["0%", "0.00%", "0.0%;[Red]-0.0%"])
    files = text(f"{each}%" for each in percent), workbook(percent / 100, shown, left=2 * seed)
    for training, expected in zip(files, (percent, percent / 100), strict=True):
        trained = read(training, target="y")
        assert first(trained) == pytest.approx(expected)
        for new in files:
            assert first(read(new, features=features(trained))) == pytest.approx(expected)


@pytest.mark.parametrize("seed", DRAWS)
def test_bare_numbers_that_could_be_either_are_refused(read, seed):
    rng = np.random.default_rng(seed)
    percent = np.r_[43, rng.integers(0, 300, seed)]
    as_written, as_held = [Feature("c", unit="%")], features(read(workbook([0.1, 0.2]), target="y"))
    for trained, right, wrong in (
        (as_written, percent, percent / 100),
        (as_held, percent / 100, percent),
    ):
        assert first(read(text(right), features=trained)) == pytest.approx(right)
        for new in (text(wrong), workbook(wrong.tolist(), shown='0"%"')):
            with pytest.raises(InputError, match=r"column 'c'.*percentage or a fraction"):
                read(new, features=trained)
        with pytest.raises(InputError, match=r"column 'c'.*percentage or a fraction"):
            rows_to_predict(pd.DataFrame({"c": wrong}), trained)


def test_a_model_of_bare_numbers_takes_a_workbook_as_held_and_says_so(read):
    table = read(workbook([0.43, 0.2]), features=[Feature("c")])
    assert first(table).tolist() == [0.43, 0.2]
    assert any("0.43" in note and "'c'" in note for note in table.notes)


def test_a_percent_sign_for_a_model_of_bare_numbers_is_a_question(read):
    new, trained = text(["43%", "2%"], "c (%)"), [Feature("c (%)")]
    with pytest.raises(InputError, match=r"line 2, column 'c \(%\)'.*`flags`"):
        read(new, features=trained)
    assert first(read(new, features=trained, flags="%")).tolist() == [43, 2]


def test_small_numbers_under_a_row_of_units_are_percentages(read):
    trained = features(read(text([1.5, 0.5, 3], units="%")))
    for new in (text([0.5]), text(["0.5%"]), text([0.5], units="%"), workbook([0.005])):
        assert first(read(new, features=trained)) == pytest.approx([0.5])


@pytest.mark.parametrize("seed", DRAWS)
def test_another_unit_is_refused_wherever_it_is_written(read, seed):
    rng = np.random.default_rng(seed)
    pairs = [("cm", "in"), ("kg", "lb"), ("°C", "°F"), ("m²", "cm²"), ("€", "£"), ("ms", "s")]
    unit, other = rng.permutation(pairs[seed % len(pairs)])
    values = rng.uniform(1, 99, 25).round(1)

    def saved(name, unit, place):
        written = [f"{value} {unit}" for value in values] if place == "beside" else values
        return text(written, name, {"above": unit, "in brackets": f"[{unit}]"}.get(place)).encode()

    places = ["beside", "above", "in brackets"]
    trainings = [*(("size", place) for place in places), (f"Size ({unit})", "nowhere")]
    name, place = trainings[seed // 5]
    trained = features(read(saved(name, unit, place)))
    for new in places:
        assert first(read(saved(name, unit, new), features=trained)) == pytest.approx(values)
        with pytest.raises(InputError, match=f"column '[sS]ize.*is in .*{other[0]}"):
            read(saved(name, other, new), features=trained)
    assert first(read(saved(name, unit, "nowhere"), features=trained)) == pytest.approx(values)


@pytest.mark.parametrize("name", ["length_cm", "Length in CM", "Length [cm]"])
def test_a_name_gives_the_unit(read, name):
    assert first(read(text(["12 cm"], name), features=[Feature(name)])) == [12]
    with pytest.raises(InputError, match="'12 in' is in 'in'"):
        read(text(["12 in"], name), features=[Feature(name)])


def test_training_cells_that_contradict_their_name_are_refused(read):
    values = [f"{n}.5 in" for n in range(12)]
    assert read(text(values, "Length (net)")).features[0].unit == "in"
    with pytest.raises(InputError, match=r"line 2, column 'Length \(cm\)'"):
        read(text(values, "Length (cm)"))


def test_a_row_of_units_holds_for_every_block(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    monkeypatch.setattr(blocks, "BYTES_PER_COLUMN", 1)
    (path := tmp_path / "new.csv").write_text(text([0] * 900 + [5] * 9, units="in"))
    with pytest.raises(InputError, match="line 903, column 'c': '5' is in 'in'"):
        list(blocks_to_predict(path, [Feature("c", unit="cm")]))
