"""Tables as people save them give the clean result, or a message that names the cause."""

import logging

import pytest
import torch
from files_sample import feature_names

from sheafpinn.data.files import limits
from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

NODES = """\
id,label,height,city
007,cat,1.5,Oslo
7,dog,1250.25,Zürich
1e3,cat,2.125,Oslo
NA,dog,0.5,Zürich
Ann Lee,cat,3.75,Oslo
é,dog,1.0,Oslo
g,,2.0,Zürich
"""
EDGES = """\
source,target,weight
007,7,0.5
7,1e3,1.5
NA,é,2.5
Ann Lee,g,0.5
g,007,1.5
"""


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, edges=EDGES, features=None, **settings):
        for name, text in {"nodes": nodes, "edges": edges, "features": features}.items():
            if text is not None:
                settings[name] = tmp_path / f"{name}.csv"
                settings[name].write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_files(**settings)

    return read


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def header(change):
    return lambda text: change(text[: text.index("\n")]) + text[text.index("\n") :]


def pandas_index(text):
    lines = text.splitlines()
    return "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(lines))


FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "thousands": lambda text: text.replace("1250.25", '"$1,250.25"'),
    "tabs": lambda text: text.replace(",", "\t"),
    "upper case": header(str.upper),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n  \n", 3),
    "title": lambda text: "Pets, as of 2024\n\n" + text,
    "padded title": lambda text: "Pets,,,\nSource,the vet,,\n,,,\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": lambda text: text.replace(",", ", "),
    "trailing separator": each_line(lambda line: line + ","),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "pandas index": pandas_index,
}


def test_clean_tables(read):
    graph = read()
    assert graph.node_ids == ["007", "7", "1e3", "NA", "Ann Lee", "é", "g"]
    assert graph.class_names == ["cat", "dog"]
    assert graph.y.tolist() == [0, 1, 0, 1, 0, 1, -1]
    assert graph.edge_index.T.tolist() == [[0, 1], [0, 6], [1, 2], [3, 5], [4, 6]]
    assert graph.x[:, 0].tolist() == [1, 0, 1, 0, 1, 1, 0]


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_equal_the_clean_one(read, form):
    assert read(FORMS[form](NODES), FORMS[form](EDGES)).data_hash == read().data_hash


@pytest.mark.parametrize(
    "edges",
    [
        EDGES.split("\n", 1)[1],
        "Who knows whom\n" + EDGES.split("\n", 1)[1],
        EDGES.split("\n", 1)[1].replace("007,7,0.5", "007,7,"),
        EDGES.replace("source,target", "id_1,id_2"),
        pandas_index(EDGES.replace("source,target", "one,other")),
        EDGES.replace("é", "e\u0301"),
        '# A graph\n# From To\n007 7\n7 1e3\nNA é\n"Ann Lee" g\ng 007\n',
        EDGES + "7,007,1\ng,g,1\n",
    ],
)
def test_edge_lists(read, edges):
    assert torch.equal(read(edges=edges).edge_index, read().edge_index)


@pytest.mark.parametrize("form", FORMS)
def test_an_error_names_the_row_that_a_spreadsheet_shows(read, form):
    edges = FORMS[form](EDGES + "g,zed,1\n")
    with pytest.raises(InputError, match=f"row {len(edges.splitlines())}: 'zed'"):
        read(FORMS[form](NODES), edges)


def test_ragged_rows_and_stray_quotes_below_the_first_rows(read):
    rows = [f"n{i},{'ab'[i % 2]},{i % 7}" for i in range(400)]

    def table(changes):
        lines = [changes.get(i, row) for i, row in enumerate(rows)]
        return read("\n".join(["id,label,f", *lines]), "n1,n2\n")

    padded = table({300: rows[300] + ",,", 350: rows[350] + "\n  "})
    assert padded.data_hash == table({}).data_hash
    with pytest.raises(InputError, match="row 302: 2 cells"):
        table({300: "n300,a"})
    with pytest.raises(InputError, match=r"row 302: .*quotation mark"):
        table({300: 'n300,a,"3'})


def test_line_breaks_inside_cells(read):
    assert read(NODES.replace("id,", '"tree\nid",', 1)).node_ids == read().node_ids
    assert read(NODES.replace("Zürich", '"Zü\nrich"')).node_ids == read().node_ids
    with pytest.raises(InputError, match=r"row 6: .*quotation mark"):
        read(NODES.replace("3.75,Oslo", '3.75,"Oslo') + "\n" * 9)


def test_gephi_export(read, caplog):
    nodes = "Id,Label,timeset,Class,degree\n" + "".join(
        f"{i},Person {i},,{'AB'[i % 2]},{i % 5}\n" for i in range(12)
    )
    edges = "Source,Target,Type,Id,Label,timeset,Weight\n0,1,Undirected,0,,,2.0\n"
    with caplog.at_level(logging.INFO):
        graph = read(nodes, edges)
    assert graph.class_names == ["A", "B"]
    assert feature_names(graph) == ["degree"]
    assert "edge_features: 'id'" in caplog.text
    assert (graph.directed, graph.edge_weight.tolist(), graph.edge_attr) == (False, [2], None)


def test_labels_are_text(read):
    labels = ["01", "1", "1.0", "NA", "=1+1"]
    nodes = "name,kind\n" + "".join(f"n{i},{labels[i % 5]}\n" for i in range(20))
    graph = read(nodes, "n0,n1\n")
    assert [graph.class_names[label] for label in graph.y] == labels * 4


def test_home_folder(read, tmp_path, monkeypatch):
    clean = read()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert read_files("~/nodes.csv", "~/edges.csv").data_hash == clean.data_hash


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"edges": EDGES + "\ng,zed,1\n"}, r"edges.csv, row 8: 'zed' .* not a node"),
        ({"edges": "zed,g\n7,g\n"}, r"edges.csv, row 1: 'zed'"),
        ({"edges": "8,9\n7,g\n"}, r"edges.csv, row 1: '8'"),
        ({"edges": "from\n7\n"}, "two columns"),
        ({"nodes": NODES + "7,cat,1,Oslo\n"}, r"nodes.csv, row 9: '7' .* row 3"),
        ({"nodes": NODES + ",cat,1,Oslo\n"}, "row 9: .* needs an id"),
        ({"nodes": NODES + "Total,,9,\n"}, "row 9: 'Total'"),
        ({"nodes": NODES.replace("0.5", "tall")}, "nodes.csv, row 5: 'tall' in column 'height'"),
        ({"nodes": NODES.replace("0.5", "-inf")}, "nodes.csv, row 5: '-inf' .* infinite"),
        ({"nodes": NODES.replace("0.5", "1e999")}, "row 5: '1e999' .* infinite"),
        ({"nodes": NODES.replace("0.5", "0,5")}, "row 5: 5 cells"),
        ({"nodes": NODES.replace("0.5,", "")}, "row 5: 3 cells"),
        ({"nodes": NODES.replace("NA", '"NA')}, "row 5: .*quotation mark"),
        ({"nodes": NODES.replace("dog", "cat")}, "nodes.csv, row 2: 'cat' .* only class"),
        ({"nodes": NODES.replace("city", "Height")}, "'height' more than once"),
        ({"nodes": NODES.replace("label", "kind")}, "dataset.label=NAME"),
        ({"nodes": NODES.encode("utf-16")}, "CSV UTF-8"),
        ({"nodes": ""}, "is empty"),
        ({"nodes": NODES.split("\n", 1)[1]}, "has no header. Name the column"),
        ({"label": "height", "task": "classification"}, "measurements, not classes"),
        ({"label": "colour"}, "no column 'colour'"),
        ({"label": "id"}, "both the id and the label"),
        ({"ignore": ["colour"]}, "'colour'"),
        ({"features": "id,mass\nzed,1\n"}, "features.csv, row 2: 'zed'"),
        ({"features": "id,a,b\n7,1,2\ng,1,2\nNA,3,4\n7,5,6\n"}, "row 5: '7' .* row 2"),
        ({"features": "7,1\ng,2\n"}, "Add a header"),
        ({"features": "id,Height\n7,1\n"}, "both have 'height'"),
        ({"features": "node,feature,value\n7,a,1\n7,a,2\n"}, "row 3: '2' .* contradicts row 2"),
        ({"features": "node,feature,value\n7,a,inf\n"}, "row 2: 'inf' .* infinite"),
        ({"features": "node,feature,value\n7,a,1\n", "categorical": ["a"]}, "numbers only"),
        ({"edges": None}, "dataset.edges=FILE"),
    ],
)
def test_refusals_name_the_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_ambiguous_numbers_need_the_decimal_mark(read):
    def nodes(*values):
        return "id\tlabel\tx\n" + "".join(f"{i}\t{i % 2}\t{v}\n" for i, v in enumerate(values * 3))

    with pytest.raises(InputError, match=r"row 2: '1,250' .* dataset.decimal"):
        read(nodes("1,250", "20"), "0,1\n")
    for decimal, plain in {"point": "1250", "comma": "1.25"}.items():
        graph = read(nodes("1,250", "20"), "0,1\n", decimal=decimal)
        assert graph.data_hash == read(nodes(plain, "20"), "0,1\n").data_hash


@pytest.mark.parametrize(
    ("unit", "limit"), [("bytes", 50), ("cells", 20), ("nodes", 6), ("edges", 4), ("classes", 1)]
)
def test_size_limits(read, monkeypatch, unit, limit):
    monkeypatch.setitem(limits.LIMITS, unit, limit)
    with pytest.raises(InputError, match=f"{unit} and the limit is {limit}"):
        read()


def test_a_graph_at_the_limits_is_read(read, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "nodes", 7)
    monkeypatch.setitem(limits.LIMITS, "edges", 5)
    assert read(NODES + ",,,\n" * 50).num_nodes == 7
