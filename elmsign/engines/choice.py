"""Which engine a precision and a device select."""

from dataclasses import dataclass
from importlib.util import find_spec

from elmsign.engines.base import Layer, Sums
from elmsign.engines.blas import BlasSums
from elmsign.errors import UsageError


@dataclass(frozen=True)
class Engine:
    precision: str = "float64"
    device: str = "cpu"
    round_inputs: bool = False
    """Whether the integer engine may round X too. That is safe only where X has no outliers."""

    def check(self, device_bytes: int) -> None:
        """Refuse at once what this machine cannot run."""
        if self.device == "cpu":
            return
        if find_spec("torch") is None:
            raise UsageError(
                f"`device: {self.device}` needs PyTorch. Install elmsign with its torch extra: "
                'pip install ".[torch]" in a clone.'
            )
        from elmsign.engines.pytorch import check_device

        check_device(self.device, device_bytes)

    def sums(self, layer: Layer, classes: int) -> Sums:
        if self.device != "cpu":
            from elmsign.engines.pytorch import TorchSums

            return TorchSums(layer, classes, self.precision, self.device.removeprefix("torch-"))
        if self.precision == "int8":
            from elmsign.engines.integer import IntegerSums

            return IntegerSums(layer, classes, round_inputs=self.round_inputs)
        return BlasSums(layer, classes, self.precision)
