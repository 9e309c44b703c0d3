import pytest
from hypothesis import given
from hypothesis import strategies as st

from tlsync.params import flatten, without_secrets
from tlsync.secrets import is_secret, mask

SECRET = "Zq7vLm2Xw9"
# In pieces, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4e5" * 4
CREDENTIALS = """
hub_token push_to_hub_token HF_TOKEN token use_auth_token api_key API-KEY apiKey openaiApiKey
OPENAI_API_KEY wandb.key wandb_key password db.Password PGPASSWORD passwd smtp_pass client_secret
aws_access_key_id AWS_SECRET_ACCESS_KEY aws_session_token credentials.user private_key api_keys.x
storage.account_key headers.Authorization swanlab_token my_service_token hf_token_2 hftoken
azure.connection_string api_key.value modelscope_token logger.neptune.api_token
"""
SETTINGS = """
max_new_tokens pad_token_id tokenizer tokenizer_name eos_token bos_token pad_token eot_token
image_token use_cls_token n_token tokens_per_second token_dropout num_key_value_heads metric_key
average_tokens_across_devices keypoints text_key key_dim passes forward_pass author api_key_file
secret_size decoder_start_token_id hub_model_id bypass model.max_tokens placeholder_token
"""


@pytest.mark.parametrize("key", CREDENTIALS.split())
def test_names_of_credentials(key):
    assert is_secret(key)


@pytest.mark.parametrize("key", SETTINGS.split())
def test_names_of_settings(key):
    assert not is_secret(key)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://ada:{}@db.example:5432/runs",
        "redis://:{}@cache.example",
        "https://ada:a/b@{}@example.org/x",
        "s3://b/k?X-Amz-Expires=60&X-Amz-Signature={}&x=1",
        "https://a.example/c?sv=2&sig={}",
        "https://a.example/c?key={}",
        "python train.py --hub_token {} --lr 1",
        "python train.py --hub-token={} --lr 1",
        "['train.py', '--password', '{}']",
        "export WANDB_API_KEY={}",
        "TrainingArguments(hub_token={}, seed=1)",
        "Namespace(api_key='{}', seed=1)",
        "{{'hub_token': '{}', 'seed': 1}}",
        '{{"apiKey":"{}"}}',
        '"{{\\"password\\": \\"{}\\"}}"',
        "os.environ['HF_TOKEN'] = '{}'",
        "api_key:\n  desc: null\n  value: {}\n",
        "  wandb_api_key ........ {}",
        "Authorization: Bearer {}",
        "Authorization: Basic {}",
        "sent bearer {} to the server",
        "api_key=SecretStr('{}')",
        "curl -s -u ada:{} example.org",
        "Your API key: {}",
        "\x1b[36mtoken\x1b[0m: \x1b[32m{}\x1b[0m",
        "│ hub_token   │ {} │",
        "wandb_key      {}",
        "[('api_key', '{}')]",
        "İ naïve \udcff token={}",
    ],
)
def test_only_the_credential_is_masked(template):
    assert mask(template.format(SECRET)) == template.replace("a/b@", "").format("***")


@pytest.mark.parametrize(
    "text",
    [
        f"logged in with hf_{RANDOM}.",
        f"['sk-proj-{RANDOM}']",
        f"git clone https://{RANDOM}@example.org/a.git",
        f"ghp_{RANDOM}",
        f"llm_key={RANDOM}",
        f"wandb login --relogin {RANDOM.lower()}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----",
        f"'api_keys': ['x', '{RANDOM}']",
        f"password: 'two words {RANDOM}'",
        f"password: two words {RANDOM}\n",
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    ],
)
def test_credentials_known_by_shape_or_place(text):
    assert RANDOM[:10].lower() not in mask(text).lower()


@pytest.mark.parametrize(
    "text",
    [
        "step 3 | tokens_per_second: 512.5 | ms/token: 12.5 | token: 0.31",
        "eos_token='</s>', pad_token_id=0, hub_token=<HUB_TOKEN>, use_auth_token=False, token=None",
        "http://localhost:5000/users/ada@example.org",
        "git@example.org:ada/x.git ssh://git@example.org/x",
        "the token is valid, and the password was not asked for",
        "| token | count |, or set HF_TOKEN in your shell",
        "metric_key=accuracy sort_key: length",
        "task-specific-fine-tuning-of-a-large-model hf_hub_download sigma=0.1",
        "forward pass: 0.31 s, first pass: done",
    ],
)
def test_ordinary_text_stays(text):
    assert mask(text) == text


def test_params_lose_secrets_at_any_depth():
    tree = {
        "max_new_tokens": 64,
        "hub": {"Token": SECRET},
        "llm_key": RANDOM,
        "store": f"mysql://ada:{SECRET}@db/x",
        "loggers": [{"name": "comet", "api_key": SECRET}],
    }
    assert without_secrets(flatten(tree)) == {
        "max_new_tokens": 64,
        "store": "mysql://ada:***@db/x",
        "loggers": "[{'name': 'comet', 'api_key': '***'}]",
    }


def test_a_cut_value_leaves_no_half_of_a_credential():
    value = "x " * 2990 + f"ftp://ada:{SECRET}{SECRET}@host"
    assert SECRET[:4] not in without_secrets(flatten({"command": value}))["command"]


PIECES = ["token", "key", "=", ": ", "'", '"', "\\", "://", "@", "--", " ", "\n", "[", "a1", "é"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_password_is_masked_whatever_lines_surround_it(noise):
    assert SECRET not in mask(f"{noise}\npassword={SECRET}\n{noise}")


@pytest.mark.parametrize(
    "text",
    [
        "['A=1', 'OPENAI_API_KEY=hunter2', 'B=2']",
        "[{'name': 'WANDB_API_KEY', 'value': 'hunter2'}]",
        "- name: WANDB_API_KEY\n  value: hunter2\n",
    ],
)
def test_a_list_of_environment_variables_is_masked(text):
    assert mask(text) == text.replace("hunter2", "***")
