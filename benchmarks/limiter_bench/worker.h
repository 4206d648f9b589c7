// The CUDA program that is measured. It knows nothing of the limiter.
//
// It starts CUDA and prints a line, waits for a line, does its job
// and prints the result. The jobs, and what they print:
//
//   describe                           the GPU's UUID, and a label for the figures
//   calibrate MICROSECONDS             the rounds that take about so long, and their nanoseconds
//   deep|synced ROUNDS NS SECONDS      the percentage of the GPU's time that the work done is worth
//   launch                             the nanoseconds that a launch costs its caller
//   memory CAP, capture ROUNDS NS      1 if all was as a pod with limits should find it, else 0
//   hold BYTES BUSY                    "holding", and keeps the memory, busy or not, until killed
#pragma once

int work(int count, char** arguments);
