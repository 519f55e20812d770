// Runs the sketch on a simulated ATmega328P: bench FIRMWARE.elf DESCRIPTOR
// The UART is on DESCRIPTOR. A digit on stdin sets the switches: 1 left, 2 right, 3 both.
// Each change of the motors prints: motors LEFT RIGHT MS, with signed duties out of 255 and the
// chip's own milliseconds since it last received a byte.
#include <fcntl.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PORTB = 0x25, PORTD = 0x2B, TCCR0A = 0x44, OCR0A = 0x47, OCR0B = 0x48 };
static int port;

static void transmit(avr_irq_t *irq, uint32_t value, void *unused) {
  char byte = value;
  if (write(port, &byte, 1) < 0) return;  // nobody reads, so it is lost
}

static int bit(avr_t *avr, int address, int number) { return avr->data[address] >> number & 1; }

int main(int argc, char **argv) {
  elf_firmware_t firmware = {.frequency = 16000000};
  if (argc != 3 || elf_read_firmware(argv[1], &firmware)) return 2;
  port = atoi(argv[2]);
  fcntl(port, F_SETFL, O_NONBLOCK);
  fcntl(0, F_SETFL, O_NONBLOCK);
  avr_t *avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  uint32_t no_console = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console);
  avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
  avr_irq_t *pins = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 0);
  avr_irq_register_notify(uart + UART_IRQ_OUTPUT, transmit, NULL);

  char switches = '0';
  int was_left = 0, was_right = 0;
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (long ms = 1, heard_ms = 0; read(0, &switches, 1) != 0; ms++) {
    unsigned char bytes[5];
    int count = read(port, bytes, sizeof bytes);
    for (int i = 0; i < count; i++, heard_ms = ms) avr_raise_irq(uart + UART_IRQ_INPUT, bytes[i]);
    avr_raise_irq(pins + 2, !(switches & 1));
    avr_raise_irq(pins + 3, !(switches & 2));
    while (avr->cycle < ms * 16000)
      if (avr_run(avr) >= cpu_Done) return 1;

    int left = bit(avr, TCCR0A, 5) ? avr->data[OCR0B] : 255 * bit(avr, PORTD, 5);
    int right = bit(avr, TCCR0A, 7) ? avr->data[OCR0A] : 255 * bit(avr, PORTD, 6);
    left *= bit(avr, PORTD, 4) - bit(avr, PORTD, 7);
    right *= bit(avr, PORTB, 0) - bit(avr, PORTB, 1);
    if (left != was_left || right != was_right) {
      printf("motors %d %d %ld\n", was_left = left, was_right = right, ms - heard_ms);
      fflush(stdout);
    }
    due.tv_sec += (due.tv_nsec + 1000000) / 1000000000;
    due.tv_nsec = (due.tv_nsec + 1000000) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
  return 0;
}
