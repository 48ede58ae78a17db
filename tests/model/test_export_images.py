import numpy as np
import onnx
import onnxruntime
import pytest
from drawn_signs import textures

from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema
from elmsign.elm.hidden import no_layer
from elmsign.elm.readout import Readout
from elmsign.features import Extractor, view_warps
from elmsign.model import Model
from elmsign.model.export import export
from elmsign.model.member import Encoder, Member


@pytest.mark.parametrize("features", ["pixels", "hog1"])
def test_a_fixed_size_needs_no_operator_that_opencv_4_lacks(features):
    extractor, pixels = Extractor(features), textures(1)[0].pixels.repeat(3, axis=1)
    beta = np.random.default_rng(0).normal(0, extractor.width**-0.5, (extractor.width, 2))
    member = Member(Encoder(extractor), no_layer(extractor.width), Readout(beta, np.zeros(2)))
    model = Model.of((member,), Schema("images", Classes((0, 1), ("a", "b"))), view_warps(4), None)
    export(model, "fixed.onnx", pixels.shape[:2])
    assert not {"GridSample", "Range", "Shape"} & {
        n.op_type for n in onnx.load("fixed.onnx").graph.node
    }
    (scores,) = onnxruntime.InferenceSession("fixed.onnx").run(["scores"], {"image": pixels})
    assert scores == pytest.approx(model.decision_function([pixels])[0], abs=2e-3)
