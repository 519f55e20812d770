# Needs Debian's gcc-avr, avr-libc and arduino-core-avr; the bench, libsimavr-dev too.
OUT ?= build
AVR := /usr/share/arduino/hardware/arduino/avr
CORE := $(AVR)/cores/arduino
GCC := avr-gcc -mmcu=atmega328p -DF_CPU=16000000L -Os -ffunction-sections \
	-I$(CORE) -I$(AVR)/variants/standard

$(OUT)/bump_robot.hex: $(OUT)/bump_robot.elf
	avr-objcopy -O ihex -R .eeprom $< $@

$(OUT)/bump_robot.elf: bump_robot/bump_robot.ino
	mkdir -p $(OUT)
	$(GCC) -r -nostdlib -o $(OUT)/core.o $(CORE)/hooks.c $(CORE)/wiring*.c
	$(GCC) -std=gnu++11 -Wl,--gc-sections -o $@ $(OUT)/core.o $(CORE)/abi.cpp $(CORE)/main.cpp \
		$(CORE)/HardwareSerial*.cpp $(CORE)/Print.cpp -x c++ $<

$(OUT)/bench: bench.c $(OUT)/bump_robot.elf
	$(CC) -O2 -Wall -o $@ $< -lsimavr
