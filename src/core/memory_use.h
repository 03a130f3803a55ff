#pragma once

// What this process holds, and what it may plan for. All are in bytes.
namespace burnish {

/// What a run may plan to fill: most of the machine's memory, or of what its cgroups or its address space allow.
/// It does not depend on what is free at the moment, so that a run is planned alike each time.
double plannable_memory();

/// The resident size, now and at its highest so far.
double resident_memory();
double peak_resident_memory();

/// The blocks from `allocate_bytes` that are still in use.
double tensor_memory();

/// Gives freed memory back to the system.
void release_spare_memory();

}  // namespace burnish
