"""The survey's settings, kept while responses have the microscope."""

import functools
from collections.abc import Callable, Container, Iterator

from pymmcore_plus import CMMCorePlus, DeviceType
from useq import HardwareAutofocus, MDAEvent

from cellcue.errors import CellcueError

Property = tuple[str, str]
_POSITION = "Position"
_AUTOFOCUS_OFFSET = ("", "the autofocus offset")


def properties_set_by(core: CMMCorePlus, event: MDAEvent) -> Iterator[Property]:
    if event.channel:
        preset = core.getConfigData(event.channel.group, event.channel.config)
        yield from ((setting[0], setting[1]) for setting in preset)
    yield from ((device, name) for device, name, _ in event.properties or ())
    action = event.action
    if isinstance(action, HardwareAutofocus) and action.autofocus_motor_offset is not None:
        device = action.autofocus_device_name
        yield (device, _POSITION) if device else _AUTOFOCUS_OFFSET


class SurveySettings:
    """Kept by property, since a group may match no preset, and presets may set different ones."""

    def __init__(self, core: CMMCorePlus) -> None:
        self._core = core
        self._undo: dict[Property, Callable[[], object]] = {}
        self._exposure_ms, self._roi = core.getExposure(), tuple(core.getROI())
        self._auto_shutter, self._shutter = core.getAutoShutter(), core.getShutterDevice()
        self._shutter_open = bool(self._shutter) and core.getShutterOpen(self._shutter)
        self._z_um = core.getZPosition() if core.getFocusDevice() else None
        self._focus_lock = core.isContinuousFocusEnabled()
        self._z_moved = False

    def remember(self, event: MDAEvent) -> None:
        """Call this before `event` is set up."""
        self._z_moved |= event.z_pos is not None or isinstance(event.action, HardwareAutofocus)
        for key in properties_set_by(self._core, event):
            if key not in self._undo:
                self._undo[key] = self._undoing(*key)

    def restore(self, but: Container[Property] = (), focus: bool = True) -> None:
        """Put back all that can be, then raise if anything could not."""
        # The survey's region means something only on its own camera, with its own binning.
        due = [key for key in self._undo if key not in but or key[1] in ("Camera", "Binning")]
        undone = [self._undo.pop(key) for key in reversed(due)]
        steps = [self._restore_shutter, *undone, self._restore_camera]
        steps += [self._restore_focus] if focus else []
        # Twice, as a device may accept one property only after another.
        failed = [step for step in steps if _error_of(step)]
        if errors := [error for step in failed if (error := _error_of(step))]:
            raise CellcueError(
                f"The survey's settings could not be put back ({'; '.join(errors)}): "
                "check the microscope, and its light sources above all."
            )
        self._core.waitForSystem()

    def _undoing(self, device: str, name: str) -> Callable[[], object]:
        core = self._core
        if (device, name) == _AUTOFOCUS_OFFSET:
            return functools.partial(core.setAutoFocusOffset, core.getAutoFocusOffset())
        if name == _POSITION and core.getDeviceType(device) == DeviceType.XYStage:
            return functools.partial(core.setXYPosition, device, *core.getXYPosition(device))
        if name == _POSITION and core.getDeviceType(device) == DeviceType.Stage:
            return functools.partial(core.setPosition, device, core.getPosition(device))
        value = core.getProperty(device, name)

        def undo() -> None:
            if core.getProperty(device, name) != value:
                core.setProperty(device, name, value)

        return undo

    def _restore_shutter(self) -> None:
        core = self._core
        if self._shutter and core.getShutterOpen(self._shutter) != self._shutter_open:
            core.setShutterOpen(self._shutter, self._shutter_open)
        if core.getAutoShutter() != self._auto_shutter:
            core.setAutoShutter(self._auto_shutter)

    def _restore_camera(self) -> None:
        core = self._core
        core.setExposure(self._exposure_ms)
        if tuple(core.getROI()) != self._roi:
            core.clearROI()
            core.setROI(*self._roi)

    def _restore_focus(self) -> None:
        core = self._core
        if self._z_moved and self._z_um is not None:
            core.setZPosition(self._z_um)
            core.waitForDevice(core.getFocusDevice())
        self._z_moved = False
        # Moving the drive, or changing the objective, switches a focus lock off.
        if core.isContinuousFocusEnabled() != self._focus_lock:
            core.enableContinuousFocus(self._focus_lock)


def _error_of(step: Callable[[], object]) -> str | None:
    try:
        step()
    except Exception as error:  # Devices written in Python raise what they like.
        return str(error) or type(error).__name__
    return None
