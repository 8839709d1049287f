qrt-analog-profile 1
# Every later release must read this file.
dac_bits 6
adc_bits 8
seed 18446744073709551615
noise 0.015
full_scale 2.5
tcos 1
tcos 0.25
tcos -0.75
end
