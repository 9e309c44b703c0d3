"""A model of what the Trainer prints, with the true step of every record."""

import math
import random
from dataclasses import dataclass, field

CAPTURES = ("unbuffered", "buffered", "split", "stdout", "pasted", "collapsed", "no-bars", "nodes")
# How each treats the batches that are left over at the end of an epoch.
VERSIONS = {"4.40": "carry", "4.49": "drop", "4.50": "extra", "4.55": "short", "5.27": "short"}
BUFFER = 8192


@dataclass
class Settings:
    version: str = "4.55"
    capture: str = "unbuffered"
    batches: int = 100
    accumulation: int = 1
    epochs: float = 2
    # With a number, the data set has no length.
    streamed_steps: int | None = None
    # A number of steps, a fraction of the total, "epoch", or None for no evaluation.
    logging: float | str = 10
    evaluation: float | str | None = None
    eval_sets: tuple[str, ...] = ("eval",)
    first_step: bool = False
    eval_on_start: bool = False
    schedule: str = "linear"
    warmup: float = 0.0
    seconds_a_step: float = 0.5
    banner: bool = False
    # The script writes through tqdm this often, which adds redraws.
    chatter: int | None = None
    # Shares of the total.
    early_stop: float | None = None
    # By a callback, such as a time limit, which waits for no evaluation.
    stopped: float | None = None
    killed: float | None = None
    resumed: float | None = None

    @property
    def updates(self):
        """In one epoch."""
        rounding = math.floor if VERSIONS[self.version] in ("carry", "drop") else math.ceil
        return max(1, rounding(self.batches / self.accumulation))

    @property
    def total(self):
        planned = self.updates if self.version > "4.52" else self.batches // self.accumulation
        return self.streamed_steps or math.ceil(self.epochs * max(1, planned))

    def epoch(self, step):
        if self.streamed_steps:
            passes, into = divmod(step - 1, self.updates) if step else (0, -1)
            return passes + (into + 1) / self.total
        if VERSIONS[self.version] == "carry" or not step:
            return step * self.accumulation / self.batches
        done, into = divmod(step - 1, self.updates)
        return done + min(1, (into + 1) * self.accumulation / self.batches)

    def is_due(self, interval, step):
        if interval == "epoch":
            return step % self.updates == 0 or step == self.total
        return step % (math.ceil(interval * self.total) if interval < 1 else interval) == 0

    def learning_rate(self, step):
        step -= self.version > "4.50"
        warmup = math.ceil(self.warmup * self.total)
        if step < warmup:
            return 2e-4 * step / warmup
        share = (step - warmup) / max(1, self.total - warmup)
        left = {"linear": 1 - share, "cosine": (1 + math.cos(math.pi * share)) / 2, "constant": 1}
        return 2e-4 * left[self.schedule]


def random_settings(seed):
    rng = random.Random(seed)

    def sometimes(chance, value):
        return value if rng.random() < chance else None

    accumulation = rng.choice((1, 1, 2, 3, 4, 8))
    s = Settings(
        version=rng.choice(list(VERSIONS)),
        capture=rng.choice(CAPTURES),
        batches=round(10 ** rng.uniform(1.2, 2.9) * accumulation),
        accumulation=accumulation,
        epochs=rng.choice((1, 1, 2, 3, 5, 2.5)),
        streamed_steps=sometimes(0.1, rng.choice((100, 230, 500, 1000))),
        eval_sets=rng.choice((("eval",), ("eval",), ("eval_wiki", "eval_code_hard"))),
        first_step=rng.random() < 0.2,
        schedule=rng.choice(("linear", "linear", "cosine", "constant")),
        warmup=rng.choice((0, 0, 0.05, 0.1)),
        seconds_a_step=10 ** rng.uniform(-2, 1.3),
        banner=rng.random() < 0.4,
        chatter=sometimes(0.08, rng.choice((1, 10, 37))),
    )
    intervals = [n for n in (1, 2, 5, 7, 10, 20, 25, 50, 100, 500) if 4 <= s.total / n <= 300]
    each_epoch = [] if s.streamed_steps or s.epochs < 2 else ["epoch"]
    s.logging = rng.choice([*intervals, *intervals, 0.07, *each_epoch])
    intervals = [n for n in (10, 25, 40, 50, 100, 150, 500) if 2 <= s.total / n <= 25]
    s.evaluation = rng.choice([None, None, *intervals, 0.25, *each_epoch * 3])
    s.eval_on_start = bool(s.evaluation) and rng.random() < 0.15
    s.early_stop = sometimes(0.15 * bool(s.evaluation), rng.uniform(0.3, 0.8))
    s.killed = None if s.early_stop else sometimes(0.25, rng.uniform(0.5, 0.95))
    s.resumed = sometimes(0.5, rng.uniform(0.3, 0.5)) if s.killed and not s.streamed_steps else None
    return s


def awkward_settings(seed):
    """Logs that look like those of another training."""
    rng, s = random.Random(-seed), random_settings(seed)
    s.early_stop = s.killed = s.resumed = None
    no_redraws = ("stdout", "no-bars", "pasted")
    match seed % 3:
        case 0:
            s.capture = rng.choice(no_redraws[:2])
            s.stopped = rng.choice((0.5, rng.uniform(0.2, 0.9), rng.uniform(0.9, 1)))
        case 1:
            s.capture, s.banner = rng.choice(no_redraws), False
            s.streamed_steps, s.logging = rng.choice((100, 230, 500)), rng.choice((10, 25, 50))
            s.batches = round(s.logging * rng.uniform(0.4, 1.6)) * s.accumulation
            s.evaluation = rng.choice((None, 40, 50))
            s.killed = rng.choice((None, None, rng.uniform(0.5, 0.95)))
        case 2:
            s.capture = rng.choice(("split", "split-unbuffered", "buffered"))
            s.chatter, s.killed = rng.choice((1, 2, 5, 7, 10)), rng.uniform(0.1, 0.5)
    return s


@dataclass
class Job:
    """Runs trainings into one capture."""

    settings: Settings
    rng: random.Random = field(default_factory=lambda: random.Random(0))
    out: list[str] = field(default_factory=list)
    err: list[str] = field(default_factory=list)
    # For each metric, the step of each value. No value occurs twice.
    truth: dict[str, dict[float, int]] = field(default_factory=dict)
    _buffer: list[str] = field(default_factory=list)
    _serial: int = 0

    def run(self):
        s = self.settings
        self._attempt(0, s.killed and int(s.killed * s.total))
        if s.resumed:
            self._attempt(int(s.resumed * s.total), None)
        return self

    def files(self):
        out, err = "".join(self.out), "".join(self.err)
        if self.settings.capture == "collapsed":
            out = "\n".join(" ".join(line.split()) for line in out.splitlines() if line.strip())
        return {"job.out": out.encode()} | ({"job.err": err.encode()} if err else {})

    def _attempt(self, start, killed_at):
        s = self.settings
        self._step, self._clock, self._drawn = 0, 0.0, 0.0
        if s.banner:
            self._banner(start)
        self._draw(self._frame())
        if s.eval_on_start and not start:
            self._evaluate()
        for step in range(start + 1, s.total + 1):
            self._step = step
            self._clock += s.seconds_a_step
            if self._clock - self._drawn >= 0.1:
                self._drawn = self._clock
                self._draw(self._frame())
            if step == killed_at:
                self._buffer.clear()
                self._close()
                return
            if s.chatter and step % s.chatter == 0:
                self._write("sampled a batch")
            logs = s.is_due(s.logging, step) or (s.first_step and step == 1)
            last = s.version > "5" and step == s.total
            evaluates = s.evaluation and (s.is_due(s.evaluation, step) or last)
            # What is due at a step's end comes before what is due at the epoch's.
            logs_last = s.logging == "epoch" and s.evaluation != "epoch" and step > 1
            if logs and not logs_last:
                self._log_loss()
            if evaluates:
                self._evaluate()
            if logs and logs_last:
                self._log_loss()
            if evaluates and s.early_stop and step >= s.early_stop * s.total:
                break
            if s.stopped and step >= s.stopped * s.total:
                break
        counted = self._step - start if s.version > "5" else s.total
        self._log(
            {
                "train_runtime": round(self._clock, 4),
                "train_samples_per_second": round(counted * 8 / self._clock, 3),
                "train_steps_per_second": round(counted / self._clock, 3),
                "train_loss": self._value("train/train_loss"),
            }
        )
        self._close()
        self._flush()

    def _banner(self, start):
        s = self.settings
        examples = s.total * s.accumulation * 8 if s.streamed_steps else s.batches * 8 - 3
        self._stderr(
            f"***** Running training *****\n  Num examples = {examples:,}\n"
            f"  Num Epochs = {2**63 - 1 if s.streamed_steps else math.ceil(s.epochs):,}\n"
            f"  Total train batch size (w. parallel, distributed & accumulation) = "
            f"{s.accumulation * 8}\n  Total optimization steps = {s.total:,}\n"
            + (f"  Continuing training from global step {start}\n" if start else "")
        )

    def _log_loss(self):
        loss = {"loss": self._value("train/loss"), "grad_norm": self.rng.random()}
        self._log(loss | {"learning_rate": self.settings.learning_rate(self._step)})

    def _evaluate(self):
        for name in self.settings.eval_sets:
            if self.settings.capture in ("buffered", "split", "collapsed"):
                self._flush()
            self._draw("\n" + self._frame(0, 6, 0) + "\x1b[A")
            self._clock += self.settings.seconds_a_step * 2
            loss = self._value(f"{name}_loss".replace("_", "/", 1))
            speed = {f"{name}_runtime": 1.5, f"{name}_samples_per_second": 32.0}
            self._log({f"{name}_loss": loss} | speed, nested=True)
            self._draw("\n" + self._frame(6, 6, 1) + "\x1b[A\n\r" + " " * 40 + "\x1b[A")

    def _value(self, metric):
        self._serial += 1
        value = round(9.999 - self._serial / 1000, 3)
        self.truth.setdefault(metric, {})[value] = self._step
        return value

    def _log(self, values, nested=False):
        s = self.settings
        values["epoch"] = s.epoch(self._step)
        if s.version > "5":
            values = {key: f"{value:.4g}" for key, value in values.items()}
        elif s.capture not in ("no-bars", "nodes"):
            values["epoch"] = round(values["epoch"], 2)
        for _ in range(2 if s.capture == "nodes" else 1):
            self._write(str(values), nested)

    def _write(self, line, nested=False):
        blank = "\r" + " " * 40 + "\r"
        self._draw(blank + (f"\n{blank}\x1b[A" if nested else ""))
        if self.settings.capture in ("buffered", "split", "collapsed"):
            if sum(map(len, self._buffer)) + len(line) > BUFFER:
                self._flush()
            self._buffer.append(line + "\n")
        else:
            self.out.append(line + "\n")
        self._draw(self._frame())

    def _flush(self):
        self.out += self._buffer
        self._buffer.clear()

    def _frame(self, count=None, total=None, seconds=None):
        if count is None:
            count, total, seconds = self._step, self.settings.total, int(self._clock)
        hours = f"{seconds // 3600}:" if seconds >= 3600 else ""
        elapsed = f"{hours}{seconds // 60 % 60:02}:{seconds % 60:02}"
        rest = "00:09,  2.00it/s" if count else "?, ?it/s"
        return f"\r{count * 100 // total:3}%|██▍       | {count}/{total} [{elapsed}<{rest}]"

    def _draw(self, text):
        if self.settings.capture not in ("pasted", "no-bars", "nodes"):
            self._stderr(text)

    def _close(self):
        if self.settings.capture not in ("no-bars", "nodes"):
            self._stderr(self._frame().lstrip("\r" * (self.settings.capture == "pasted")) + "\n")

    def _stderr(self, text):
        if self.settings.capture != "stdout":
            (self.err if "split" in self.settings.capture else self.out).append(text)
