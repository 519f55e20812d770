// A bump robot for `robotd run --robot line`: see docs/line-protocol.md.
// For an Uno or a Nano, and a motor driver with an enable and two direction pins a wheel (L298N).
#include <Arduino.h>
#include <util/crc16.h>

struct Motor { byte enable, forward, backward; };
const Motor LEFT = {5, 4, 7}, RIGHT = {6, 8, 9};
const byte BUMP_LEFT = 2, BUMP_RIGHT = 3;  // each switch closes to ground
const int FULL_POWER_MM_S = 400;           // measure yours

// Add a sensor here, as name:low:high, and its reading in sendFrame.
const char SIGNALS[] = "S bump_left bump_right";  // for example, add " range:0:1023"

const unsigned long FRAME_US = 15625, TIMEOUT_MS = 250;

int leftSpeed, rightSpeed;
bool bumpedLeft, bumpedRight;
unsigned long drivenAt, frameAt;

uint16_t checksum(const char *text) {
  uint16_t crc = 0;
  while (*text) crc = _crc_xmodem_update(crc, *text++);
  return crc;
}

void sendLine(const char *text) {
  char ending[7];
  snprintf(ending, sizeof ending, "*%04X\n", checksum(text));
  Serial.write('$');
  Serial.print(text);
  Serial.print(ending);
}

void sendFrame() {
  char text[80];  // for example, add " %d" and analogRead(A0)
  snprintf(text, sizeof text, "F %d %d %d %d", leftSpeed, rightSpeed, bumpedLeft, bumpedRight);
  sendLine(text);
  bumpedLeft = bumpedRight = false;
}

void turn(const Motor &motor, int speed) {
  digitalWrite(motor.forward, speed > 0);
  digitalWrite(motor.backward, speed < 0);
  analogWrite(motor.enable, min(labs(speed) * 255 / FULL_POWER_MM_S, 255));
}

void drive(int left, int right) {
  turn(LEFT, leftSpeed = left);
  turn(RIGHT, rightSpeed = right);
  drivenAt = millis();
}

void obey(char *text) {
  char *star = strchr(text, '*');
  if (!star) return;
  *star = 0;
  if (strlen(star + 1) < 4 || strtoul(star + 1, nullptr, 16) != checksum(text)) return;
  int left, right;
  if (!strcmp(text, "H")) sendLine(SIGNALS);
  if (sscanf(text, "D %d %d", &left, &right) == 2) drive(left, right);
}

void hear(char c) {
  static char line[32];
  static byte length;
  if (c == '\n') {
    line[length] = 0;
    obey(line);
  }
  if (c == '\n' || c == '$') length = 0;
  else if (length < sizeof line - 1) line[length++] = c;
}

void setup() {
  const byte outputs[] = {LEFT.enable, LEFT.forward, LEFT.backward,
                          RIGHT.enable, RIGHT.forward, RIGHT.backward};
  for (byte pin : outputs) pinMode(pin, OUTPUT);
  pinMode(BUMP_LEFT, INPUT_PULLUP);
  pinMode(BUMP_RIGHT, INPUT_PULLUP);
  Serial.begin(115200);
}

// Nothing here may wait: the time-out is all that stops the robot when the host is gone.
void loop() {
  if (Serial.available()) hear(Serial.read());
  if (millis() - drivenAt > TIMEOUT_MS) drive(0, 0);
  bumpedLeft |= !digitalRead(BUMP_LEFT);
  bumpedRight |= !digitalRead(BUMP_RIGHT);
  if (micros() - frameAt >= FRAME_US) {
    frameAt += FRAME_US;
    sendFrame();
  }
}
