#pragma once

#include <bitset>
#include <cstdint>

#include "annotations/allocation.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare {

using ModelId = std::uint32_t;

// Positions among a node's GPUs.
using GpuMask = std::bitset<kMostGpusPerNode>;

// A share and bytes of one GPU.
struct Booked {
  int share = 0;
  std::int64_t bytes = 0;

  bool operator==(const Booked&) const = default;
};

// What some pods have of one GPU.
struct Tenancy {
  Booked sum;
  int whole = 0;      // pods that have all of it
  int shareless = 0;  // pods that book no share

  void add(Booked pod, int sign = 1) {
    sum = {sum.share + sign * pod.share, sum.bytes + sign * pod.bytes};
    if (pod.share == kWholeGpu) whole += sign;
    if (pod.share == 0) shareless += sign;
  }
  // A pod with no share never joins one that has the whole GPU, whichever comes first.
  bool leaves(int share) const {
    if (share == 0) return whole == 0;
    return sum.share + share <= kWholeGpu && (share < kWholeGpu || shareless == 0);
  }
};

// Share and memory, both in thousandths of one GPU. Good for ranking; what fits goes by bytes.
struct Room {
  std::int16_t share = 0;
  std::int16_t memory = 0;

  bool operator==(const Room&) const = default;
};

// A GPU or a MIG instance, as placement sees it.
struct Device {
  std::int64_t memory_bytes = 0;   // 0 if unknown
  std::int64_t foreign_bytes = 0;  // in use, and booked by nobody
  Tenancy booked;
  Tenancy taken;  // with reservations
  Room room;
  ModelId model = 0;
  int model_priority = 0;
  int heat = 0;
  int load = 0;               // measured use, plus the pods that are too new to show in it
  int free_links = 0;         // what taking it severs: its links to other wholly free GPUs
  int free_direct_links = 0;  // the NVLink and xGMI part of that
  int part = kWholeGpu;       // of its card
  bool instance = false;
  bool healthy = false;
  bool choosy = false;     // a pod on it limits who shares with it
  bool exclusive = false;  // to pods with one value of sharedgpu/exclusion

  // Either is negative where reservations overlap running pods.
  int free_share() const { return kWholeGpu - taken.sum.share; }
  std::int64_t free_bytes() const { return bytes_beside(taken); }
  std::int64_t bytes_beside(const Tenancy& pods) const {
    return memory_bytes == 0 ? 0 : memory_bytes - pods.sum.bytes - foreign_bytes;
  }
  bool wholly_free() const { return healthy && taken.leaves(kWholeGpu); }
};

}  // namespace cellshare
