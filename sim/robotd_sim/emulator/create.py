"""The firmware of a Create 2 or a Create 1: modes, commands, packets, battery and dock."""

import math
import struct
import time
from collections import Counter

from robotd.body.description import CREATE2, DOCKED, FIELD, GREEN, MM_PER_COUNT, RECEIVER_BITS, RED
from robotd.robots import oi
from robotd.robots import packets as ids
from robotd.robots.driver import STILL, Wheels
from robotd.robots.oi import Op
from robotd_sim.emulator.chassis import Chassis
from robotd_sim.worlds.physics import Physics, sense_dock

FLASH_TEXT = b"    Flash CRC successful: 0x0 (0x0)\n\r"
CAPACITY_MAH = 2696
FRAMES_PER_S = round(CREATE2.frame_hz)
_BAUDS = (300, 600, 1200, 2400, 4800, 9600, 14400, 19200, 28800, 38400, 57600, 115200)
_SLEEP_FRAMES = 300 * FRAMES_PER_S
_TOP_MM_S, _FULL_PWM, _ECHO_STEP_MM_S = 500, 255, 7.11
_CHARGING_MA, _DRIVING_MA, _STANDING_MA = 1200, -350, -150
_EMPTY_MV, _FULL_MV, _TEMPERATURE_C = 13_000, 16_700, 25
_MOTOR_MA, _STALLED_MOTOR_MA = 100, 1000
_FLOOR_SIGNAL = 2400  # of a cliff sensor
_FRONT_CLIFFS = ids.CLIFFS[1:3]
_WALL_SEEN, _LIGHT_SEEN = 100, 125  # readings above which the wall and light-bumper bits are set
_FULL_CHARGING, _HOME_BASE = 2, 2  # as a charging state, and as a source
_LAUNCHING_BUTTONS = 0b111
_DOCKED_MM = 30.0  # that a robot must back off, once it has found a staged dock
_ROLLING_MM = 0.5  # in a frame, for the caster to show progress
_LISTENS_FROM_S, _LISTENS_UNTIL_S = 0.1, 0.3  # after a pulse, as a docked Create 2 may

# Each group's first and last packet, and each opcode's count of data bytes, if it has any.
_GROUPS = {0: (7, 26), 1: (7, 16), 2: (17, 20), 3: (21, 26), 4: (27, 34), 5: (35, 42), 6: (7, 42)}
_GROUPS_2 = {100: (7, 58), 101: (43, 58), 106: (46, 51), 107: (54, 58)}
_DATA = {129: 1, 137: 4, 138: 1, 139: 3, 140: 2, 141: 1, 142: 1, 144: 3, 145: 4, 148: 1, 149: 1}
_DATA_1 = {136: 1, 147: 1, 150: 1, 151: 1, 152: 1, 155: 1, 156: 2, 157: 2, 158: 1}
_DATA_2 = {146: 4, 150: 1, 162: 2, 163: 4, 164: 4, 165: 1, 167: 15, 168: 3}
# The last of these commands' fixed bytes counts items of this size, which follow.
_ITEM_BYTES = {140: 2, 148: 1, 149: 1, 152: 1}


class Create(Chassis):
    def __init__(self, physics: Physics, model: int) -> None:
        super().__init__(physics)
        self.model = model
        self.baud = 115200 if model == 2 else 57600
        self.mode = oi.OFF
        self.mode_offset = 0  # 1 on some Roomba 600s
        self.stasis: int | None = None  # a fixed value, for a caster that does not work
        self.odometry_scale = (1.0, 1.0)  # of distance and angle, on old firmware
        self.buttons = 0
        self.charge_mah = float(CAPACITY_MAH)
        # How far the robot must back off to be clear of a cliff, and of a staged dock.
        self.cliff_mm = self.dock_mm = 0.0
        self.finds_dock_s = 10.0  # seeking ends on a staged dock after this long, in any room
        self.dock_trips_safe = False  # as the specifications say; some robots stay in Safe
        self.safe_holds_s = 0.0  # when it is taken again on such a dock; math.inf for good
        self.charges = True
        self.safe_ends_charging = False  # for good, as on a Create 1 until it is reset
        self.wraps_when_flat = False  # the charge then reads just under 65,536 mAh
        self.counts = [0.0, 0.0]
        self.stream: list[int] = []
        self.streaming = False
        self.self_driving: Op | None = None
        self.heard: Counter[int] = Counter()  # opcodes
        self.leds = bytes(3)
        self._no_infrared = 255 if model == 1 else 0
        self.packets = dict.fromkeys(oi.FORMATS, 0) | {
            ids.INFRARED_OMNI: self._no_infrared,
            ids.TEMPERATURE: _TEMPERATURE_C,
            ids.CAPACITY: CAPACITY_MAH,
        }
        groups = _GROUPS | (_GROUPS_2 if model == 2 else {})
        groups |= {i: (i, i) for i in range(7, 59 if model == 2 else 43)}
        self._members = {i: range(first, last + 1) for i, (first, last) in groups.items()}
        self._layouts = {
            i: struct.Struct(">" + "".join(oi.FORMATS[member] for member in members))
            for i, members in self._members.items()
        }
        self._data_bytes = _DATA | (_DATA_2 if model == 2 else _DATA_1)
        self._pending = bytearray()
        self._songs: dict[int, int] = {}
        self._odometry = {ids.DISTANCE: 0.0, ids.ANGLE: 0.0}  # since each was read
        self._frames = self._self_driven_frames = self._idle_frames = self._song_ends = 0
        self._pulsed_at: float | None = None
        self._dozing = False  # it fell asleep by itself
        self._dock_bits = 0  # of the room's own dock
        self._safe_until = 0.0  # a frame
        self._sense(0.0)

    @property
    def on_dock(self) -> bool:
        return self.dock_mm > 0 or bool(self._dock_bits & DOCKED and not self.lifted)

    def receive(self, data: bytes) -> bytes:
        pending, reply = self._pending, b""
        pending += data
        while pending:
            opcode = pending[0]
            size = 1 + self._data_bytes.get(opcode, 0)
            if 1 < size <= len(pending):
                size += _ITEM_BYTES.get(opcode, 0) * pending[size - 1]
            if size > len(pending):
                break
            self.heard[opcode] += 1
            if self.mode != oi.OFF or opcode in (Op.START, Op.RESET):
                reply += self._obey(opcode, bytes(pending[1:size]))
            del pending[:size]
        return reply

    def frame(self) -> bytes:
        self._frames += 1
        if self.mode <= oi.PASSIVE and self.buttons & _LAUNCHING_BUTTONS and not self.self_driving:
            self._set_mode(self.mode, Op.CLEAN)
        if self.self_driving:
            self._drive_itself()
        over_cliff = self.cliff_mm > 0 and max(self.wheels) > 0
        self._safe_until = self._safe_until if self.on_dock else 0.0
        on_charger = self.on_dock and self.dock_trips_safe and self._frames > self._safe_until
        if self.mode == oi.SAFE and (self.lifted or over_cliff or on_charger):
            self._set_mode(oi.PASSIVE)
        left_mm, right_mm = self._roll()
        self._dock_bits = sense_dock(self.physics)
        forward_mm = (left_mm + right_mm) / 2
        self.cliff_mm += forward_mm if self.cliff_mm > 0 else 0
        self.dock_mm += min(forward_mm, 0) if self.dock_mm > 0 else 0
        self.counts[0] += left_mm / MM_PER_COUNT
        self.counts[1] += right_mm / MM_PER_COUNT
        self._odometry[ids.DISTANCE] += forward_mm * self.odometry_scale[0]
        turn_deg = math.degrees((right_mm - left_mm) / self.physics.wheel_base_mm)
        self._odometry[ids.ANGLE] += turn_deg * self.odometry_scale[1]
        self._sense(forward_mm)
        idle = self.model == 2 and self.mode == oi.PASSIVE and not self.self_driving
        self._idle_frames = self._idle_frames + 1 if idle else 0
        if self._idle_frames > _SLEEP_FRAMES:
            self.sleep()
            self._dozing = True
        return (self._stream_frame() if self.streaming else b"") + self._text()

    def sleep(self) -> None:
        """Until `wake`, or until a `pulse` is followed by Start."""
        self._obey(Op.RESET, b"")
        self.asleep, self._dozing, self._idle_frames = True, False, 0

    def pulse(self) -> None:
        """An edge on the waking pin, for which a pseudo-terminal has no wire."""
        self._pulsed_at = time.monotonic()

    def wakes_to(self, data: bytes) -> bool:
        """If it fell asleep by itself, Start stands for the pulse that a host sends before it."""
        since_s = math.inf if self._pulsed_at is None else time.monotonic() - self._pulsed_at
        return Op.START in data and (self._dozing or _LISTENS_FROM_S <= since_s <= _LISTENS_UNTIL_S)

    def _obey(self, opcode: int, data: bytes) -> bytes:
        match opcode:
            case Op.RESET | Op.STOP if opcode == Op.RESET or self.model == 2:
                self._set_mode(oi.OFF)
                self.streaming = False
                return b"bl-start\r\nRoomba by iRobot!\r\n" if opcode == Op.RESET else b""
            case Op.START | Op.POWER:
                # The specs do not say that leaving Safe stops the wheels, so assume the worst.
                self.mode = oi.PASSIVE
            case Op.SAFE | Op.CONTROL | Op.FULL:
                self._set_mode(oi.FULL if opcode == Op.FULL else oi.SAFE)
                self.charges &= not (self.safe_ends_charging and self.on_dock)
                if self.on_dock:
                    self._safe_until = self._frames + self.safe_holds_s * FRAMES_PER_S
            case Op.SEEK_DOCK if self.mode != oi.PASSIVE:
                pass  # some robots are reported to seek only from Passive
            case Op.SPOT | Op.CLEAN | Op.MAX | Op.SEEK_DOCK:
                self._set_mode(oi.PASSIVE, Op(opcode))
            case Op.BAUD if data[0] < len(_BAUDS):
                self.baud = _BAUDS[data[0]]
            case Op.SENSORS | Op.QUERY_LIST:
                ids = data if opcode == Op.SENSORS else data[1:]
                return b"".join(self._packet(i) for i in ids if i in self._members)
            case Op.STREAM:
                self.stream = [i for i in data[1:] if i in self._members]
                self.streaming = bool(self.stream)
            case Op.PAUSE_STREAM:
                self.streaming = bool(data[0] and self.stream)
            case Op.SONG:
                self._songs[data[0]] = sum(data[3::2])
            case _ if self.mode >= oi.SAFE:
                self._actuate(opcode, data)
        return b""

    def _actuate(self, opcode: int, data: bytes) -> None:
        if opcode == Op.LEDS:
            self.leds = data
        elif opcode == Op.PLAY and self._frames >= self._song_ends:
            self.packets[ids.SONG] = data[0]
            self._song_ends = self._frames + self._songs.get(data[0], 0)
        elif opcode in (Op.DRIVE, Op.DRIVE_DIRECT, Op.DRIVE_PWM) and data:
            first, second = struct.unpack(">hh", data)
            if opcode == Op.DRIVE:
                self.packets |= {ids.ASKED_SPEED: first, ids.ASKED_RADIUS: second}
                self.wheels = _arc(first, second, self.physics.wheel_base_mm)
            elif opcode == Op.DRIVE_PWM:
                self.wheels = second * _TOP_MM_S // _FULL_PWM, first * _TOP_MM_S // _FULL_PWM
            else:
                self.packets |= {ids.ASKED_RIGHT: _echo(first), ids.ASKED_LEFT: _echo(second)}
                self.wheels = second, first

    def _set_mode(self, mode: int, self_driving: Op | None = None) -> None:
        if mode < oi.SAFE or self.self_driving:
            self.wheels = STILL
        self.mode, self.self_driving, self._self_driven_frames = mode, self_driving, 0

    def _drive_itself(self) -> None:
        self._self_driven_frames += 1
        found = self._self_driven_frames > self.finds_dock_s * FRAMES_PER_S
        if self.self_driving == Op.SEEK_DOCK and (found or self.on_dock):
            self.dock_mm = _DOCKED_MM
            self._set_mode(self.mode)
        elif self.lifted:
            self._set_mode(self.mode)
        elif self.cliff_mm > 0 or self.on_dock:
            self.wheels = (-100, -100)
        else:
            self.wheels = (-150, 150) if self.bump_left or self.bump_right else (200, 200)

    def _sense(self, forward_mm: float) -> None:
        packets = self.packets
        packets[ids.BUMPS_AND_DROPS] = (
            ids.BUMP_RIGHT_BIT * self.bump_right
            + ids.BUMP_LEFT_BIT * self.bump_left
            + ids.WHEEL_DROP_BITS * self.lifted
        )
        packets[ids.BUTTONS] = self.buttons
        packets[ids.SONG_PLAYING] = self._frames < self._song_ends
        self._sense_battery()
        self._sense_light()
        self._sense_wheels(forward_mm)

    def _sense_battery(self) -> None:
        packets, docked = self.packets, self.on_dock
        charging = docked and self.mode <= oi.PASSIVE and self.charges
        drain_ma = _STANDING_MA if self.wheels == STILL else _DRIVING_MA
        packets[ids.CURRENT] = current_ma = _CHARGING_MA if charging else drain_ma
        self.charge_mah += current_ma / 3600 / FRAMES_PER_S
        self.charge_mah = min(max(self.charge_mah, 0), CAPACITY_MAH)
        packets[ids.CHARGING_STATE] = _FULL_CHARGING * charging
        packets[ids.CHARGING_SOURCES] = _HOME_BASE * docked
        above_empty_mv = (_FULL_MV - _EMPTY_MV) * self.charge_mah / CAPACITY_MAH
        packets[ids.VOLTAGE] = int(_EMPTY_MV + above_empty_mv)
        wrapped = self.wraps_when_flat and self.charge_mah < 1
        packets[ids.CHARGE] = 65_500 if wrapped else int(self.charge_mah)

    def _sense_light(self) -> None:
        packets, lights = self.packets, self.physics.readings.astype(int).tolist()
        packets[ids.WALL] = lights[-1] > _WALL_SEEN
        packets[ids.WALL_SIGNAL] = lights[-1] // (4 if self.model == 2 else 1)  # 10 bits, or 12
        seen = (light > _LIGHT_SEEN for light in lights)
        packets[ids.LIGHT_BUMPER] = sum(is_seen << bit for bit, is_seen in enumerate(seen))
        packets.update(zip(ids.LIGHTS, lights, strict=False))
        for cliff, signal in zip(ids.CLIFFS, ids.CLIFF_SIGNALS, strict=True):
            drop = self.lifted or (self.cliff_mm > 0 and cliff in _FRONT_CLIFFS)
            packets[cliff], packets[signal] = drop, 0 if drop else _FLOOR_SIGNAL
        if self.physics.dock.present:
            receivers = ids.INFRARED_OMNI, ids.INFRARED_LEFT, ids.INFRARED_RIGHT
            for receiver, packet in enumerate(receivers):
                bits = self._dock_bits >> RECEIVER_BITS * receiver & (RED | GREEN | FIELD)
                code = oi.dock_code(bits, old=self.model == 1)
                packets[packet] = code if bits else self._no_infrared

    def _sense_wheels(self, forward_mm: float) -> None:
        packets, straining = self.packets, self.stalled and self.wheels != STILL
        packets[ids.OVERCURRENTS] = ids.WHEEL_OVERCURRENT_BITS * straining
        for wheel in (0, 1):
            packets[ids.ENCODERS[wheel]] = (round(self.counts[wheel]) + 0x8000) % 0x10000 - 0x8000
            usual_ma = _MOTOR_MA if self.wheels[wheel] else 0
            packets[ids.MOTOR_CURRENTS[wheel]] = _STALLED_MOTOR_MA if straining else usual_ma
        rolling = forward_mm > _ROLLING_MM and not self._now["blocked"]
        packets[ids.STASIS] = rolling if self.stasis is None else self.stasis

    def _packet(self, asked: int) -> bytes:
        packets, members = self.packets, self._members[asked]
        packets[ids.MODE] = self.mode + self.mode_offset
        packets[ids.STREAM_PACKETS] = len(self.stream)
        for packet in (ids.DISTANCE, ids.ANGLE):
            if packet in members:
                total = self._odometry[packet]
                packets[packet] = min(max(int(total), -0x8000), 0x7FFF)
                # A Create 1 drops the fraction of a degree at each read.
                drops = packet == ids.ANGLE and self.model == 1
                self._odometry[packet] = 0.0 if drops else total - int(total)
        return self._layouts[asked].pack(*[packets[member] for member in members])

    def _stream_frame(self) -> bytes:
        body = b"".join([bytes([i]) + self._packet(i) for i in self.stream])
        frame = bytes([oi.HEADER, len(body) % 256]) + body
        return (frame + bytes([-sum(frame) % 256]))[: self.baud // 10 // FRAMES_PER_S]

    def _text(self) -> bytes:
        if self.packets[ids.CHARGING_STATE] and self._frames % FRAMES_PER_S == 0:
            return b"bat:   min 0  sec 0  mV %d  mA 1200\n\r" % self.packets[ids.VOLTAGE]
        return b""


def _arc(speed_mm_s: int, radius_mm: int, wheel_base_mm: float) -> Wheels:
    if radius_mm in (-0x8000, 0x7FFF, 0):
        return speed_mm_s, speed_mm_s
    if abs(radius_mm) == 1:
        return -radius_mm * speed_mm_s, radius_mm * speed_mm_s
    spread = wheel_base_mm / 2 / radius_mm
    return round(speed_mm_s * (1 - spread)), round(speed_mm_s * (1 + spread))


def _echo(speed_mm_s: int) -> int:
    steps = round(min(max(speed_mm_s, -_TOP_MM_S), _TOP_MM_S) / _ECHO_STEP_MM_S)
    return round(steps * _ECHO_STEP_MM_S)
