"""GraphML, GEXF and GML as other programs write them."""

import pytest
from files_sample import feature_names

from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

N = 12


@pytest.fixture
def read(tmp_path):
    def read(suffix, text, **keys):
        path = tmp_path / f"graph.{suffix}"
        path.write_text(text, encoding="utf-8")
        return read_files(path=path, **keys)

    return read


def edges(graph):
    return graph.edge_index.T.tolist()


def graphml(*graphs):
    names = {"label": "string", "mass": "double", "r": "int", "g": "int", "b": "int"}
    keys = "".join(
        f'<key id="{name}" for="all" attr.name="{name}" attr.type="{kind}"/>'
        for name, kind in names.items()
    )
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}{"".join(graphs)}</graphml>'
    )


def data(**values):
    return "".join(f'<data key="{key}">{value}</data>' for key, value in values.items())


def graph(inside="", prefix="n", default="undirected", more=lambda k: {"label": "xy"[k % 2]}):
    nodes = "".join(
        f'<node id="{prefix}{k}">{data(mass=k % 5, **more(k))}</node>' for k in range(N)
    )
    edge = f'<edge source="{prefix}1" target="{prefix}0"/>'
    return f'<graph edgedefault="{default}">{nodes}{edge}{inside}</graph>'


@pytest.mark.parametrize(
    ("default", "expected"),
    [
        ("directed", [[1, 0], [2, 3], [3, 2], [5, 4]]),
        ("undirected", [[0, 1], [1, 0], [2, 3], [3, 2], [5, 4]]),
    ],
)
def test_graphml_with_both_kinds_of_edge(read, default, expected):
    mixed = (
        '<edge source="n3" target="n2" directed="false"/>'
        '<edge source="n5" target="n4" directed="true"/>'
    )
    assert edges(read("graphml", graphml(graph(mixed, default=default)))) == expected


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ('<node id="n3"/>', "node 13: 'n3' .* repeats the id in node 4"),
        ('<edge source="n3" target="n33"/>', "edge 2: 'n33' .* is not a node"),
        (f'<node id="m">{data(mass="heavy")}</node>', "node 13: 'heavy' .* not a number"),
        ('<hyperedge><endpoint node="n1"/></hyperedge>', "hyperedges"),
    ],
)
def test_graphml_is_refused_where_a_table_would_be(read, inside, message):
    with pytest.raises(InputError, match=message):
        read("graphml", graphml(graph(inside)))


@pytest.mark.parametrize("second", ["m", "n"], ids=["own ids", "the same ids"])
def test_every_graph_of_a_graphml_file_is_read(read, second):
    found = read("graphml", graphml(graph(), graph(prefix=second)))
    assert (found.num_nodes, edges(found)) == (2 * N, [[0, 1], [N, N + 1]])


def test_a_graph_inside_a_node_is_read(read):
    found = read("graphml", graphml(graph(f'<node id="box">{graph(prefix="m")}</node>')))
    assert (found.num_nodes, len(edges(found))) == (2 * N + 1, 2)


def test_a_graphml_set_with_a_label_on_each_graph(read):
    graphs = [graph(data(label="xy"[k % 2]), more=lambda _: {}) for k in range(20)]
    found = read("graphml", graphml(*graphs))
    assert (found.level, found.y.tolist()) == ("graph", [0, 1] * 10)


def test_gephis_colours_are_left_out_unless_named(read):
    text = graphml(graph(more=lambda k: {"label": "xy"[k % 2], "r": k % 3, "g": k % 4, "b": k % 7}))
    assert feature_names(read("graphml", text)) == ["mass"]
    assert feature_names(read("graphml", text, numeric=["g"])) == ["g", "mass"]


@pytest.mark.parametrize(
    "namespace", ["http://www.gexf.net/1.2draft", "http://www.gexf.net/1.3", "http://gexf.net/1.3"]
)
def test_gexf_with_kinds_and_mixed_directions(read, namespace):
    nodes = "".join(
        f'<node id="{k}" label="{k}"><attvalues><attvalue for="0" value="{"xy"[k % 2]}"/>'
        "</attvalues></node>"
        for k in range(N)
    )
    found = read(
        "gexf",
        f'<gexf xmlns="{namespace}"><graph defaultedgetype="directed"><attributes class="node">'
        f'<attribute id="0" title="class" type="string"/></attributes><nodes>{nodes}</nodes><edges>'
        '<edge source="1" target="0" kind="calls"/>'
        '<edge source="1" target="0" kind="writes" weight="2.5"/>'
        '<edge source="3" target="2" kind="calls" type="undirected"/></edges></graph></gexf>',
    )
    assert edges(found) == [[1, 0], [1, 0], [2, 3], [3, 2]]
    assert (found.edge_type_names, found.edge_type.tolist()) == (["calls", "writes"], [0, 1, 0, 0])
    assert found.edge_weight.tolist() == [1, 2.5, 1, 1]


@pytest.mark.parametrize("declared", ["", "\n multigraph 0", "\n multigraph 1"])
def test_repeated_gml_edges_are_merged_as_in_a_table(read, declared):
    nodes = "".join(f"\n node [ id {k} value {k % 2} ]" for k in range(N))
    pairs = [(0, 1), (0, 1), (1, 2)]
    rows = "".join(f"\n edge [ source {u} target {v} weight 2 ]" for u, v in pairs)
    found = read("gml", f"graph [{declared}{nodes}{rows}\n]", label="value")
    assert (edges(found), found.edge_weight.tolist()) == ([[0, 1], [1, 2]], [4, 2])
