// Trigger controller for cellcue's `native` dialect, for an Arduino Uno, Nano or Mega.
// docs/controllers.md has the protocol and the wiring.

#include <Arduino.h>

const uint8_t PROTOCOL_VERSION = 1;
const uint32_t BAUD = 115200;

// Pin 13 is left out because the bootloader blinks it.
const uint8_t FIRST_OUTPUT = 3;
const uint8_t LAST_OUTPUT = 12;
const uint8_t OUTPUT_COUNT = LAST_OUTPUT - FIRST_OUTPUT + 1;
// Pulled up, so that with nothing connected the controller is ready.
const uint8_t BUSY_INPUT = 2;
const uint8_t BUSY_LEVEL = LOW;

const uint32_t MAX_WIDTH_US = 600000000;
const uint32_t MAX_REST_US = 100000;
const uint32_t HOST_SILENCE_MS = 2000;
const uint32_t BUSY_REPORT_GAP_MS = 10;
const uint32_t NO_SESSION = 0;

const uint8_t MAX_VERB_LENGTH = 6;
const uint8_t MAX_NUMBERS = 5;
const uint8_t MAX_DIGITS = 19;
const uint8_t CHECKSUM_DIGITS = 8;
const uint32_t CRC_START = 0xFFFFFFFF;
const uint32_t CRC_POLYNOMIAL = 0xEDB88320;

// The part of a line being read. It is up here as the IDE puts its prototypes before any function.
enum Part : uint8_t { VERB, NUMBERS, CHECKSUM, NOISE };

// ---- Outputs

enum Phase : uint8_t { RESTED, PULSING, RESTING };

struct Output {
  Phase phase;
  uint32_t sinceUs;
  uint32_t lengthUs;
};

Output outputs[OUTPUT_COUNT];
uint32_t heardMs;

void startPulse(uint8_t pin, uint32_t widthUs) {
  digitalWrite(pin, HIGH);
  outputs[pin - FIRST_OUTPUT] = {PULSING, micros(), widthUs};
}

// Every loop that can take long calls this, so that traffic does not stretch a pulse.
void endDuePulses() {
  const bool hostSilent = millis() - heardMs >= HOST_SILENCE_MS;
  const uint32_t nowUs = micros();
  for (uint8_t i = 0; i < OUTPUT_COUNT; i++) {
    Output &output = outputs[i];
    if (output.phase == RESTED) continue;
    const bool due = nowUs - output.sinceUs >= output.lengthUs;
    if (output.phase == PULSING && (due || hostSilent)) {
      digitalWrite(FIRST_OUTPUT + i, LOW);
      output = {RESTING, nowUs, min(output.lengthUs, MAX_REST_US)};
    } else if (due) {
      output.phase = RESTED;
    }
  }
}

bool isBusy() { return digitalRead(BUSY_INPUT) == BUSY_LEVEL; }

// ---- Writing lines

uint32_t replyCrc = CRC_START;

uint32_t addToCrc(uint32_t crc, uint8_t character) {
  crc ^= character;
  for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ CRC_POLYNOMIAL : crc >> 1;
  return crc;
}

void writeCharacter(char character) {
  do endDuePulses();
  while (Serial.availableForWrite() == 0);
  Serial.write(character);
  replyCrc = addToCrc(replyCrc, character);
}

void writeText(const char *text) {
  while (*text) writeCharacter(*text++);
}

void writeNumber(uint64_t number) {
  char digits[MAX_DIGITS];
  uint8_t count = 0;
  do {
    const uint64_t tens = number / 10;
    digits[count++] = '0' + (uint8_t)((uint8_t)number - 10 * (uint8_t)tens);
    number = tens;
    endDuePulses();
  } while (number);
  writeCharacter(' ');
  while (count) writeCharacter(digits[--count]);
}

void endLine() {
  const uint32_t checksum = ~replyCrc;
  writeCharacter('*');
  for (int8_t shift = 28; shift >= 0; shift -= 4) {
    writeCharacter("0123456789ABCDEF"[(checksum >> shift) & 0xF]);
  }
  writeCharacter('\n');
  replyCrc = CRC_START;
}

void reply(const char *verb, uint64_t id, const char *reason) {
  writeText(verb);
  writeNumber(id);
  writeText(reason);
  endLine();
}

// ---- The conversation

uint32_t nonce;
uint32_t session = NO_SESSION;
uint64_t firstOpenId;
bool lastIdFired;
bool reportedBusy;
uint32_t reportedMs;

void sendStatus() {
  reportedBusy = isBusy();
  reportedMs = millis();
  writeText("CELLCUE");
  writeNumber(PROTOCOL_VERSION);
  writeNumber(nonce);
  writeNumber(session);
  writeNumber(reportedMs);
  writeText(reportedBusy ? " BUSY" : " READY");
  endLine();
}

void openSession(uint32_t hostNonce) {
  nonce = hostNonce;
  // With the clock mixed in, a stray copy of an old HELLO cannot bring its session back.
  session = nonce ^ micros();
  if (session == NO_SESSION) session++;
  firstOpenId = 0;
}

// Settles a new id for good, and says what became of the id.
void closeId(uint64_t id, bool fired) {
  if (id >= firstOpenId) {
    firstOpenId = id + 1;
    lastIdFired = fired;
  }
  if (id + 1 < firstOpenId) {
    reply("NAK", id, " OLD");
  } else if (lastIdFired) {
    reply("ACK", id, "");
  } else {
    reply("NAK", id, " LATE");
  }
}

void fire(uint64_t id, uint64_t pin, uint64_t widthUs, uint32_t expiryMs) {
  if (id < firstOpenId || (int32_t)(millis() - expiryMs) > 0) {
    closeId(id, false);
  } else if (pin < FIRST_OUTPUT || pin > LAST_OUTPUT) {
    reply("NAK", id, " PIN");
  } else if (widthUs == 0 || widthUs > MAX_WIDTH_US) {
    reply("NAK", id, " WIDTH");
  } else if (isBusy() || outputs[pin - FIRST_OUTPUT].phase != RESTED) {
    reply("WAIT", id, "");
  } else {
    startPulse(pin, widthUs);
    closeId(id, true);
  }
}

// ---- Reading lines, a character at a time

struct Line {
  Part part;
  uint8_t partLength;
  char verb[MAX_VERB_LENGTH + 1];
  uint8_t numberCount;
  uint64_t numbers[MAX_NUMBERS];
  uint32_t crc;
  uint32_t checksum;
};

Line line;

void startLine() {
  memset(&line, 0, sizeof line);
  line.crc = CRC_START;
}

bool lineIs(const char *verb, uint8_t numberCount) {
  return line.numberCount == numberCount && strcmp(line.verb, verb) == 0;
}

void obeyLine() {
  const uint64_t *numbers = line.numbers;
  const bool isPing = lineIs("PING", 1), isFire = lineIs("FIRE", 5), isCancel = lineIs("CANCEL", 2);
  if (lineIs("HELLO", 2)) {
    if (numbers[0] == PROTOCOL_VERSION && (uint32_t)numbers[1] != nonce) openSession(numbers[1]);
    sendStatus();
  } else if (isPing || isFire || isCancel) {
    const bool ours = session != NO_SESSION && numbers[0] == session;
    if (ours) heardMs = millis();
    if (isPing || !ours) {
      sendStatus();
    } else if (isFire) {
      fire(numbers[1], numbers[2], numbers[3], numbers[4]);
    } else {
      closeId(numbers[1], false);
    }
  }
}

void enterPart(Part part) {
  line.part = part;
  line.partLength = 0;
}

void readCharacter(char character) {
  if (character == '\n' || character == '\r') {
    const bool whole = line.part == CHECKSUM && line.partLength == CHECKSUM_DIGITS;
    if (whole && line.checksum == ~line.crc) obeyLine();
    startLine();
    return;
  }
  const bool inBody = line.part == VERB || line.part == NUMBERS;
  const bool digit = character >= '0' && character <= '9';
  const bool capital = character >= 'A' && character <= 'Z';
  const bool hexadecimal = digit || (capital && character <= 'F');
  if (inBody && character != '*') line.crc = addToCrc(line.crc, character);

  if (inBody && line.partLength > 0 && character == '*') {
    enterPart(CHECKSUM);
  } else if (inBody && line.partLength > 0 && character == ' ' && line.numberCount < MAX_NUMBERS) {
    enterPart(NUMBERS);
    line.numberCount++;
  } else if (line.part == VERB && capital && line.partLength < MAX_VERB_LENGTH) {
    line.verb[line.partLength++] = character;
  } else if (line.part == NUMBERS && digit && line.partLength < MAX_DIGITS) {
    uint64_t &number = line.numbers[line.numberCount - 1];
    number = 10 * number + (character - '0');
    line.partLength++;
  } else if (line.part == CHECKSUM && hexadecimal && line.partLength < CHECKSUM_DIGITS) {
    line.checksum = (line.checksum << 4) | (digit ? character - '0' : character - 'A' + 10);
    line.partLength++;
  } else {
    enterPart(NOISE);
  }
}

void setup() {
  for (uint8_t pin = FIRST_OUTPUT; pin <= LAST_OUTPUT; pin++) {
    digitalWrite(pin, LOW);
    pinMode(pin, OUTPUT);
  }
  pinMode(BUSY_INPUT, INPUT_PULLUP);
  Serial.begin(BAUD);
  startLine();
  sendStatus();
}

void loop() {
  endDuePulses();
  if (Serial.available()) {
    readCharacter(Serial.read());
  } else if (isBusy() != reportedBusy && millis() - reportedMs >= BUSY_REPORT_GAP_MS) {
    sendStatus();
  }
}
