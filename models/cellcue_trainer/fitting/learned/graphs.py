"""Networks to ONNX for a bundle, and back from a bundle to start another training."""

from collections.abc import Sequence

import numpy as np

from cellcue.bundle import Bundle
from cellcue.bundle.archive import learned_member
from cellcue.errors import CellcueError
from cellcue_trainer.fitting.learned.network import LAYERS, NORM_EPSILON, Network, Weights
from cellcue_trainer.fitting.onnx_graph import GraphWriter, onnx


def networks_graph(networks: Sequence[Network], channel_count: int, side_px: int) -> bytes:
    """One graph that gives the pseudo-features of each network in turn."""
    graph = GraphWriter((channel_count, side_px, side_px))
    outputs = [_add_network(graph, network) for network in networks]
    size = sum(network.layers[-1].width for network in networks)
    return graph.finish(graph.add("Concat", *outputs, axis=1), size)


def _add_network(graph: GraphWriter, network: Network) -> str:
    values = graph.input
    kernels, shifts = network.weights.kernels, network.weights.shifts
    parts = zip(network.layers, kernels, shifts, network.statistics, strict=True)
    for (side, stride, padding, width), kernel, shift, (mean, variance) in parts:
        filters = kernel.reshape(side, side, -1, width).transpose(3, 2, 0, 1)
        values = graph.add("Conv", values, filters, strides=[stride] * 2, pads=[padding] * 4)
        # Kept apart for `first_network`; onnxruntime folds it into the convolution as it loads.
        norm = (np.ones(width), shift, mean, variance)
        values = graph.add("BatchNormalization", values, *norm, epsilon=NORM_EPSILON)
        values = graph.add("Relu", values)
    return graph.add("Flatten", values)


def first_network(bundle: Bundle) -> Network:
    """The first network of the bundle's learned group, without its head."""
    if not bundle.learned_groups:
        raise CellcueError(f"The bundle {bundle.name} has no learned group to start from.")
    graph = onnx.load_from_string(bundle.members[learned_member(0)]).graph
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}

    def inputs_of(operator: str) -> list[list[np.ndarray]]:
        nodes = [node for node in graph.node if node.op_type == operator][: len(LAYERS)]
        return [[constants[name] for name in node.input[1:]] for node in nodes]

    filters = [inputs[0] for inputs in inputs_of("Conv")]
    if [(f.shape[-1], len(f)) for f in filters] != [(la.kernel_px, la.width) for la in LAYERS]:
        raise CellcueError(f"The network in {bundle.name} has other layers than the trainer's.")
    norms = inputs_of("BatchNormalization")
    kernels = tuple(f.transpose(2, 3, 1, 0).reshape(-1, len(f)) for f in filters)
    weights = Weights(kernels, tuple(norm[1] for norm in norms), None, None)
    return Network(LAYERS, weights, tuple(np.stack(norm[2:]) for norm in norms))
