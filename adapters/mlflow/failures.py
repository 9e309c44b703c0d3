"""What goes wrong in a store, in words that give the way forward."""

from tlsync.adapters.mlflow.address import Address
from tlsync.errors import SinkError

# These concern one run. Any other error is the store's, and ends the write.
_REFUSALS = (
    "INVALID_PARAMETER_VALUE",
    "RESOURCE_DOES_NOT_EXIST",
    "PERMISSION_DENIED",
    "INVALID_STATE",
)
_LOGIN = "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
# By what the error says. The first that fits is given.
_ADVICE = {
    "UNAUTHENTICATED": _LOGIN,
    "CUSTOMER_UNAUTHORIZED": _LOGIN,
    "PERMISSION_DENIED": "ask for access, or choose another --experiment",
    "CERTIFICATE_VERIFY_FAILED": "name its certificate in MLFLOW_TRACKING_SERVER_CERT_PATH",
    "ENDPOINT_NOT_FOUND": "check that --tracking-uri is the address of an MLflow server",
    "Max retries exceeded": "when it is back, the same command finishes the sync",
    "database is locked": "another program is writing to it; sync again when that is done",
    "disk is full": "make room, and the same command finishes the sync",
    "readonly database": "make it and its folder writable, or choose another --tracking-uri",
}
# An error can quote a whole web page.
_MAX_MESSAGE = 600


def is_refusal(error: Exception) -> bool:
    return getattr(error, "error_code", None) in _REFUSALS


def is_collision(error: Exception) -> bool:
    """MLflow passes on its database's complaints under this code."""
    return getattr(error, "error_code", None) == "BAD_REQUEST"


def explain(error: Exception, address: Address) -> str:
    message = " ".join(address.hide(str(error)).split()) or type(error).__name__
    if isinstance(error, SinkError):
        return message
    said = f"{getattr(error, 'error_code', '')} {message}"
    advice = [words for cue, words in _ADVICE.items() if cue in said]
    return "; ".join([message[:_MAX_MESSAGE], *advice[:1]])


def deleted_experiment(name: str, experiment_id: object) -> SinkError:
    return SinkError(
        f"the experiment {name!r} is deleted, and MLflow keeps its name; choose another with "
        f"--experiment, or run `mlflow experiments restore --experiment-id {experiment_id}`"
    )


def vanished_run(run_id: str) -> SinkError:
    return SinkError(f"run {run_id} was deleted during the sync; sync again")
