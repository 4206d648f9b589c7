#!/bin/sh
# A stand-in for Python running train.py, since PyTorch does not run on the stand-in driver.
# The probe takes the steps and fills the memory, so the limiter decides those figures.
expandable=false loss=0.1
[ "$PYTORCH_CUDA_ALLOC_CONF" = expandable_segments:True ] && expandable=${EXPANDS:-true}
[ -n "$CELLSHARE_LIMITER_ROOT" ] && loss=${LIMITED_LOSS:-$loss}
echo "$*" >>/tmp/trained
export LD_PRELOAD="$LD_PRELOAD /driver/libfake-clock.so"

{
  printf '%s\n' "find proc_v2 0 13000" "context retain 0" "launch synced 10000 50" ledger \
    "launch synced 10000 50" ledger info
  yes "alloc plain $((64 << 20))" | head -n 48
} | /driver/probe | awk -v expandable="$expandable" -v loss="$loss" '
  NR == 4 { began = $2 }
  NR == 6 { rate = 50e9 / ($2 - began) }
  NR == 7 { total = $3 }
  NR > 7 { if ($1 == 0) held += 64 * 1024 * 1024; else refused = 1 }
  END {
    printf "{\"pytorch\": \"stand-in\", \"firstLoss\": 0.3, \"lastLoss\": %s, ", loss
    printf "\"stepsPerSecond\": %f, \"totalBytes\": %s, \"heldBytes\": %.0f, ", rate, total, held
    printf "\"refused\": %s, \"expandable\": %s}\n", refused ? "true" : "false", expandable
  }'
