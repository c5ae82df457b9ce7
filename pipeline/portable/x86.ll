; Whether this processor and its system run x86-64-v3: AVX2, FMA, F16C, BMI and their kin.

define internal {i32, i32, i32, i32} @cpuid(i32 %leaf) nounwind {
  %registers = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 %leaf, i32 0)
  ret {i32, i32, i32, i32} %registers
}

define internal i1 @has_all(i32 %bits, i32 %wanted) nounwind {
  %found = and i32 %bits, %wanted
  %has_all = icmp eq i32 %found, %wanted
  ret i1 %has_all
}

define i1 @can_run() nounwind {
entry:
  %basic = call {i32, i32, i32, i32} @cpuid(i32 1)
  %basic_bits = extractvalue {i32, i32, i32, i32} %basic, 2
  ; FMA, MOVBE, OSXSAVE, AVX and F16C. Any processor with these has the leaf 7.
  %has_basics = call i1 @has_all(i32 %basic_bits, i32 u0x38401000)
  br i1 %has_basics, label %further, label %cannot
further:
  %extended = call {i32, i32, i32, i32} @cpuid(i32 7)
  %extended_bits = extractvalue {i32, i32, i32, i32} %extended, 1
  ; BMI1, AVX2 and BMI2.
  %has_avx2 = call i1 @has_all(i32 %extended_bits, i32 u0x00000128)
  %state = call {i32, i32} asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %saved = extractvalue {i32, i32} %state, 0
  %saves_vectors = call i1 @has_all(i32 %saved, i32 6)
  %can_run = and i1 %has_avx2, %saves_vectors
  ret i1 %can_run
cannot:
  ret i1 false
}
