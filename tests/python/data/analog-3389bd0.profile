qrt-analog-profile 1
dac_bits 6
adc_bits 9
seed 0
noise 0.01994559598883067
full_scale 0
end
