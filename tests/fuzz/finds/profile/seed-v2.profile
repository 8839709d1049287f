qrt-analog-profile 2
# Every later release must read this file.
dac_bits 8
seed 3
scaling row
tile 50
input_range 2.5
sum_adc_bits 9
sum_range 4
sum_noise 0.01
weight_noise 0.02
drift 0.05
drift_spread 0.01
drift_time 1000
end
