# Data, models, generated C and images all go to $(BUILD). README.md lists the targets.
RBFGEN ?= rbfgen
PYTHON ?= python3
CROSS ?= arm-none-eabi-
QEMU ?= qemu-system-arm
BUILD ?= build

PERIOD_MS := 20
CALLS_PER_PERIOD := 10
FIELD_TRAINING := --centers 500 --method classic
HEATER_TRAINING := --centers 12
TAUGHT_WINDOWS := 30

# The core, the board and its clock, and the model's number format.
m4f.target := cortex-m4f
m4f.flags := -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard
m4f.board := mps2-an386
m4f.clock_hz := 25000000
m4f.precision := float32

m0plus.target := cortex-m0plus
m0plus.flags := -mcpu=cortex-m0plus
m0plus.board := microbit
m0plus.clock_hz := 16000000
m0plus.precision := q15
m0plus.scales := --scale "x (mm)=100" --scale "y (mm)=100" --scale "temperature (degC)=1000"

# The same M0+, with the model lowered to a table.
$(foreach key,target flags board clock_hz precision scales,$(eval table.$(key) := $(m0plus.$(key))))
table.form := --form table

CORES := m4f m0plus table
CFLAGS := -std=c99 -O2 -g -fno-math-errno -ffunction-sections -fdata-sections \
	-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wdouble-promotion -Werror
BOARD := board/startup.c board/console.c board/console.h $(wildcard board/*.ld) Makefile

# $(call link,CORE): the rule's C files, as an image for that core's board.
link = $(CROSS)gcc -mthumb $($1.flags) $(CFLAGS) -Iboard -I$(BUILD) -I$(@D) $(filter %.c,$^) \
	-nostartfiles --specs=nano.specs -Lboard -T $($1.board).ld -Wl,--gc-sections -o $@

# $(call emulate,CORE): runs the rule's image. -icount gives every instruction 32 ns, so that a
# run does not depend on the host's speed.
emulate = $(QEMU) -machine $($1.board) -nographic -monitor none -serial none \
	-icount shift=5,sleep=off -chardev stdio,id=console \
	-semihosting-config enable=on,chardev=console -kernel $< </dev/null

.PHONY: all run deadline clean run-heater run-vibration $(CORES:%=run-field-%) $(CORES:%=deadline-%)
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(CORES:%=$(BUILD)/%/field.elf) $(BUILD)/heater/heater.elf $(BUILD)/vibration/fan.elf
run: $(CORES:%=run-field-%) run-heater run-vibration
deadline: $(CORES:%=deadline-%)

clean:
	rm -rf $(BUILD)

# The temperature field

# Also writes field_truth.csv and field_truth.inc.
$(BUILD)/field.csv: field/make_data.py
	mkdir -p $(BUILD)
	$(PYTHON) $< $(BUILD)

$(BUILD)/field.json: $(BUILD)/field.csv
	$(RBFGEN) train $< $(FIELD_TRAINING) -o $@

# The header is no target: make would delete it after a refused export, and with it the record of
# the interface that the export is held to.
$(BUILD)/%/field.c: $(BUILD)/field.json
	$(RBFGEN) export $< --target $($*.target) --precision $($*.precision) $($*.scales) \
		$($*.form) -o $(@D)

$(BUILD)/%/field.elf: CFLAGS += -DCLOCK_HZ=$($*.clock_hz) -DPERIOD_MS=$(PERIOD_MS) \
	-DCALLS_PER_PERIOD=$(CALLS_PER_PERIOD)
$(BUILD)/%/field.elf: field/main.c field/temperature_$$($$*.precision).c field/temperature.h \
		$(BUILD)/%/field.c board/period.c board/period.h $(BOARD)
	$(call link,$*)

$(CORES:%=run-field-%): run-field-%: $(BUILD)/%/field.elf
	$(call emulate,$*)

$(BUILD)/%/verified.json: $(BUILD)/field.json $(BUILD)/%/field.c
	$(RBFGEN) verify $< --target $($*.target) --source $(@D) --json >$@

$(CORES:%=deadline-%): deadline-%: $(BUILD)/%/verified.json
	$(PYTHON) field/check_deadline.py $< --calls $(CALLS_PER_PERIOD) \
		--clock-hz $($*.clock_hz) --period-ms $(PERIOD_MS)

# The heater

$(BUILD)/heater/logger.elf: heater/logger.c heater/plant.c heater/plant.h $(BOARD)
	mkdir -p $(@D)
	$(call link,m4f)

$(BUILD)/heater.csv: $(BUILD)/heater/logger.elf
	$(call emulate,m4f) >$@

$(BUILD)/heater.json: $(BUILD)/heater.csv
	$(RBFGEN) train $< $(HEATER_TRAINING) -o $@

$(BUILD)/heater/heater.c: $(BUILD)/heater.json
	$(RBFGEN) export $< --target $(m4f.target) --with gradient,learn -o $(@D)

$(BUILD)/heater/heater.elf: $(filter-out heater/logger.c,$(wildcard heater/*.[ch])) \
		$(BUILD)/heater/heater.c $(BOARD)
	$(call link,m4f)

run-heater: $(BUILD)/heater/heater.elf
	$(call emulate,m4f)

# The fan's vibration

$(BUILD)/vibration/logger.elf: vibration/logger.c vibration/machine.c vibration/machine.h $(BOARD)
	mkdir -p $(@D)
	$(call link,m0plus)

$(BUILD)/fan.csv: $(BUILD)/vibration/logger.elf
	$(call emulate,m0plus) >$@

$(BUILD)/fan.json: $(BUILD)/fan.csv
	$(RBFGEN) train $< --task anomaly --window 128 -o $@

$(BUILD)/vibration/fan.c: $(BUILD)/fan.json
	$(RBFGEN) export $< --target $(m0plus.target) --precision q15 --with learn --grow 4 -o $(@D)

$(BUILD)/vibration/fan.elf: CFLAGS += -DCLOCK_HZ=$(m0plus.clock_hz) -DTAUGHT_WINDOWS=$(TAUGHT_WINDOWS)
$(BUILD)/vibration/fan.elf: vibration/main.c vibration/machine.c vibration/machine.h \
		$(BUILD)/vibration/fan.c board/period.c board/period.h $(BOARD)
	$(call link,m0plus)

run-vibration: $(BUILD)/vibration/fan.elf
	$(call emulate,m0plus)
