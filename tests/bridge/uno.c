/* An Arduino Uno in simavr, as a library for ctypes. It runs only when told to, and for as long. */

#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdlib.h>

enum { CLOCK_HZ = 16000000, BUSY_PIN = 2, LAST_PIN = 13, PINS_PER_PORT = 8 };

typedef void (*on_byte_t)(int byte);
typedef void (*on_level_t)(int pin, int high, double time_s);

typedef struct {
  avr_t *avr;
  on_byte_t on_byte;
  on_level_t on_level;
} uno_t;

static avr_irq_t *pin_irq(uno_t *uno, int pin) {
  char port = pin < PINS_PER_PORT ? 'D' : 'B';
  return avr_io_getirq(uno->avr, AVR_IOCTL_IOPORT_GETIRQ(port), pin % PINS_PER_PORT);
}

static avr_irq_t *uart_irq(uno_t *uno, int which) {
  return avr_io_getirq(uno->avr, AVR_IOCTL_UART_GETIRQ('0'), which);
}

static void byte_written(avr_irq_t *irq, uint32_t byte, void *uno) { ((uno_t *)uno)->on_byte(byte); }

static void level_set(avr_irq_t *irq, uint32_t level, void *context) {
  uno_t *uno = context;
  for (int pin = BUSY_PIN + 1; pin <= LAST_PIN; pin++) {
    if (irq == pin_irq(uno, pin)) uno->on_level(pin, level & 1, (double)uno->avr->cycle / CLOCK_HZ);
  }
}

uno_t *uno_power_on(uint8_t *flash, int size, on_byte_t on_byte, on_level_t on_level) {
  uno_t *uno = malloc(sizeof *uno);
  *uno = (uno_t){avr_make_mcu_by_name("atmega328p"), on_byte, on_level};
  avr_init(uno->avr);
  uno->avr->frequency = CLOCK_HZ;
  avr_loadcode(uno->avr, flash, size, 0);
  uint32_t no_echo_or_sleep = 0;
  avr_ioctl(uno->avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_echo_or_sleep);
  avr_irq_register_notify(uart_irq(uno, UART_IRQ_OUTPUT), byte_written, uno);
  for (int pin = BUSY_PIN + 1; pin <= LAST_PIN; pin++) {
    avr_irq_register_notify(pin_irq(uno, pin), level_set, uno);
  }
  return uno;
}

void uno_power_off(uno_t *uno) {
  avr_terminate(uno->avr);
  free(uno->avr);
  free(uno);
}

void uno_receive(uno_t *uno, int byte) { avr_raise_irq(uart_irq(uno, UART_IRQ_INPUT), byte); }

/* Declared as an external driver, or each write to the port would pull the pin up again. */
void uno_ground_busy_pin(uno_t *uno, int grounded) {
  avr_ioport_external_t driver = {.name = 'D', .mask = 1 << BUSY_PIN, .value = !grounded << BUSY_PIN};
  avr_ioctl(uno->avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &driver);
  avr_raise_irq(pin_irq(uno, BUSY_PIN), !grounded);
}

/* Returns 0 if the processor crashed. */
int uno_run_until(uno_t *uno, double time_s) {
  avr_cycle_count_t end = time_s * CLOCK_HZ;
  while (uno->avr->cycle < end) {
    int state = avr_run(uno->avr);
    if (state == cpu_Done || state == cpu_Crashed) return 0;
  }
  return 1;
}
