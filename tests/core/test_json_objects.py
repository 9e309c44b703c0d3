import json

from hypothesis import example, given
from hypothesis import strategies as st

from tlsync.adapters.bulk.objects import KnownKeys, columns_of

VALUES = st.sampled_from([0, -1, 0.5, 10**400, True, None, "0.5", [1], {"a": 1}])
OBJECTS = st.lists(st.dictionaries(st.sampled_from(["a", "b/c", "_0", "é"]), VALUES), max_size=6)


def listed(columns):
    return columns.size, {
        key: (rows.tolist(), isinstance(values, list), list(values))
        for key, (rows, values) in columns.by_key.items()
    }


def knowing(*keys):
    known = KnownKeys()
    known.note(columns_of([dict.fromkeys(keys, 1)], print))
    return known


@given(OBJECTS, st.booleans())
@example([{}, {"a": True}, {"a": 1}], True)
def test_known_keys_give_the_same_columns(objects, as_lines):
    text = "\n".join(map(json.dumps, objects)) if as_lines else json.dumps(objects)
    columns = knowing("a", "b/c", "_0", "é").columns_in(text.encode(), as_lines=as_lines)
    assert listed(columns) == listed(columns_of(objects, print))


def test_anything_else_is_left_to_the_caller():
    for text in (b'{"a": 1, "new": 2}', b'{"a": NaN}', b'{"a": 1}\n[2]', b'{"a": '):
        assert knowing("a").columns_in(text, as_lines=True) is None
    assert knowing('"').columns_in(b'{"\\"": 1}', as_lines=True) is None
