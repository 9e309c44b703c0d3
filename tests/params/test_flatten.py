from tlsync.params import MAX_LIST_TEXT, MAX_PARAMS, flatten


def test_groups_get_dotted_names_and_lists_become_text():
    tree = {"optim": {"lr": 0.1, "betas": (0.9, None)}, "resume": None, "layers": {"v", "q"}}
    assert flatten(tree) == {"optim.lr": 0.1, "optim.betas": "[0.9, None]", "layers": "['q', 'v']"}


def test_a_label_map_is_one_short_value():
    params = flatten({"id2label": {0: "cat"}, "vocab": {f"w{n}": n for n in range(50_000)}})
    assert params["id2label"] == "{0: 'cat'}"
    assert len(params["vocab"]) < MAX_LIST_TEXT + 20


def test_shared_and_circular_trees_stay_small():
    group, items = {"x": 1}, [1]
    for _ in range(12):
        group, items = dict.fromkeys("abcdefghij", group), [items] * 10
    circle = {}
    circle["self"] = circle
    assert len(flatten(group)) == MAX_PARAMS
    assert len(flatten({"items": items})["items"]) < MAX_LIST_TEXT + 20
    assert len(flatten(circle)) == 1
