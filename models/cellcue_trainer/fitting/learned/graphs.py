"""Networks to ONNX for a bundle, and back from a bundle to start another training."""

from collections.abc import Sequence

import numpy as np

from cellcue.bundle import Bundle
from cellcue.errors import CellcueError
from cellcue_trainer.fitting.learned.network import (
    LAYERS,
    NORM_EPSILON,
    Layer,
    Network,
    Weights,
    strides_px,
)
from cellcue_trainer.fitting.onnx_graph import GraphWriter, onnx


def networks_graph(networks: Sequence[Network], channel_count: int, side_px: int) -> bytes:
    """One graph that gives the pseudo-features of each network in turn."""
    graph = GraphWriter((channel_count, side_px, side_px))
    outputs = [graph.add("Flatten", _add_layers(graph, network)) for network in networks]
    size = sum(network.layers[-1].width for network in networks)
    return graph.finish(graph.add("Concat", *outputs, axis=1), size)


def dense_graph(network: Network, side_px: int | None = None) -> bytes:
    """A graph from `(N, C, H, W)` images to the head's `(N, outputs, h, w)` scores.

    Without `side_px`, it takes images of any size.
    """
    first, weights = network.layers[0], network.weights
    channel_count = len(weights.kernels[0]) // first.kernel_px**2
    graph = GraphWriter((channel_count, side_px or "height", side_px or "width"))
    head = np.asarray(weights.head).T[..., None, None]
    scores = graph.add("Conv", _add_layers(graph, network), head, np.asarray(weights.head_bias))
    return graph.finish(scores, len(head), "rows", "columns")


def _add_layers(graph: GraphWriter, network: Network) -> str:
    outputs = [graph.input]
    layers, weights = network.layers, network.weights
    parts = zip(layers, weights.kernels, weights.shifts, network.statistics, strict=True)
    for index, (layer, kernel, shift, (mean, variance)) in enumerate(parts):
        side, stride, padding, width, joins = layer
        filters = kernel.reshape(side, side, -1, width).transpose(3, 2, 0, 1)
        values = graph.add("Conv", outputs[-1], filters, strides=[stride] * 2, pads=[padding] * 4)
        # Kept apart for `network_of`; onnxruntime folds it into the convolution as it loads.
        norm = (np.ones(width), shift, mean, variance)
        values = graph.add("BatchNormalization", values, *norm, epsilon=NORM_EPSILON)
        values = graph.add("Relu", values)
        if joins is not None:
            own_px, joined_px = strides_px(layers)[index]
            if own_px > joined_px:
                scales = np.array([1, 1, own_px / joined_px, own_px / joined_px])
                # In this form, onnxruntime keeps the values in its blocked layout.
                modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                values = graph.add("Resize", values, "", scales, **modes)
            values = graph.add("Add", outputs[joins + 1], values)
        outputs.append(values)
    return outputs[-1]


def first_network(bundle: Bundle) -> Network:
    """The first network of the bundle's learned group, without its head."""
    if not bundle.learned_groups:
        raise CellcueError(f"The bundle {bundle.name} has no learned group to start from.")
    return network_of(bundle.classifier.learned_models[0], LAYERS, bundle.name)


def network_of(model: bytes, layers: tuple[Layer, ...], name: str) -> Network:
    """The first network of a graph, which must have `layers`. Only a dense one keeps its head."""
    graph = onnx.load_from_string(model).graph
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}

    def inputs_of(operator: str) -> list[list[np.ndarray]]:
        nodes = [node for node in graph.node if node.op_type == operator]
        return [[constants[name] for name in node.input[1:]] for node in nodes]

    convolutions = inputs_of("Conv")
    filters = [inputs[0] for inputs in convolutions[: len(layers)]]
    if [(f.shape[-1], len(f)) for f in filters] != [(la.kernel_px, la.width) for la in layers]:
        raise CellcueError(f"The network in {name} has other layers than the trainer's.")
    norms = inputs_of("BatchNormalization")[: len(layers)]
    kernels = tuple(f.transpose(2, 3, 1, 0).reshape(-1, len(f)) for f in filters)
    last, *bias = convolutions[-1]
    head = (last[:, :, 0, 0].T, *bias) if bias else (None, None)
    weights = Weights(kernels, tuple(norm[1] for norm in norms), *head)
    return Network(layers, weights, tuple(np.stack(norm[2:]) for norm in norms))
