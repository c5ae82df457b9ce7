; The functions of interface.h, round a kernel. It is filled in as a string.Template.
;
; A context has a slot, whose count is odd while it is alive. Its handle is that count and the
; slot's index, so a stale or a made-up handle is told without being followed.

@counts = internal global [$contexts x i32] zeroinitializer

declare i32 @kernel(ptr, ptr, i32, i32)
declare i1 @can_run()
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define i32 @tr_context_create(ptr %context) nounwind {
entry:
  %is_null = icmp eq ptr %context, null
  br i1 %is_null, label %bad_handle, label %check
check:
  store ptr null, ptr %context
  %can_run = call i1 @can_run()
  br i1 %can_run, label %try, label %unsupported
try:
  %index = phi i64 [0, %check], [%following, %taken]
  %slot = getelementptr i32, ptr @counts, i64 %index
  %before = atomicrmw or ptr %slot, i32 1 seq_cst
  %was_alive = trunc i32 %before to i1
  br i1 %was_alive, label %taken, label %claimed
taken:
  %following = add i64 %index, 1
  %has_more = icmp ult i64 %following, $contexts
  br i1 %has_more, label %try, label %out_of_memory
claimed:
  %count = or i32 %before, 1
  %wide = zext i32 %count to i64
  %high = shl i64 %wide, 32
  %bits = or i64 %high, %index
  %handle = inttoptr i64 %bits to ptr
  store ptr %handle, ptr %context
  ret i32 0
bad_handle:
  ret i32 2
out_of_memory:
  ret i32 3
unsupported:
  ret i32 4
}

; Adds `step` to the count of a context that is alive, and returns whether it was.
define internal i1 @advance(ptr %context, i32 %step) nounwind {
entry:
  %bits = ptrtoint ptr %context to i64
  %index = and i64 %bits, 4294967295
  %high = lshr i64 %bits, 32
  %count = trunc i64 %high to i32
  %is_odd = trunc i32 %count to i1
  %is_slot = icmp ult i64 %index, $contexts
  %is_possible = and i1 %is_odd, %is_slot
  br i1 %is_possible, label %compare, label %impossible
compare:
  %slot = getelementptr i32, ptr @counts, i64 %index
  %next = add i32 %count, %step
  %outcome = cmpxchg ptr %slot, i32 %count, i32 %next seq_cst seq_cst
  %was_alive = extractvalue {i32, i1} %outcome, 1
  ret i1 %was_alive
impossible:
  ret i1 false
}

define i32 @tr_context_destroy(ptr %context) nounwind {
  %was_alive = call i1 @advance(ptr %context, i32 1)
  %code = select i1 %was_alive, i32 0, i32 2
  ret i32 %code
}

define i32 @tr_apply(ptr %context, ptr %in, ptr %out, i64 %width, i64 %height) nounwind $probes {
entry:
  %params = alloca [$words x i32]
  %buffers = alloca [4 x ptr]
  %is_alive = call i1 @advance(ptr %context, i32 0)
  br i1 %is_alive, label %check_empty, label %bad_handle
check_empty:
  %has_no_columns = icmp eq i64 %width, 0
  %has_no_rows = icmp eq i64 %height, 0
  %is_empty = or i1 %has_no_columns, %has_no_rows
  br i1 %is_empty, label %done, label %check_pointers
check_pointers:
  %has_no_in = icmp eq ptr %in, null
  %has_no_out = icmp eq ptr %out, null
  %lacks_pixels = or i1 %has_no_in, %has_no_out
  br i1 %lacks_pixels, label %bad_handle, label %check_size
check_size:
  %most_rows = udiv i64 $max_pixels, %width
  %fits = icmp ule i64 %height, %most_rows
  %has_its_width = icmp eq i64 %width, $only_width
  %has_its_height = icmp eq i64 %height, $only_height
  %has_its_size = and i1 %has_its_width, %has_its_height
  %takes_any_size = icmp eq i64 $only_width, 0
  %is_suitable = select i1 %takes_any_size, i1 %fits, i1 %has_its_size
  br i1 %is_suitable, label %check_overlap, label %unsupported
check_overlap:
  %pixels = mul i64 %width, %height
  %in_end = getelementptr [4 x float], ptr %in, i64 %pixels
  %out_end = getelementptr [4 x float], ptr %out, i64 %pixels
  %in_is_before_end = icmp ult ptr %in, %out_end
  %out_is_before_end = icmp ult ptr %out, %in_end
  %overlap = and i1 %in_is_before_end, %out_is_before_end
  %differ = icmp ne ptr %in, %out
  %is_shifted = and i1 %overlap, %differ
  br i1 %is_shifted, label %unsupported, label %launch
launch:
  %bytes = mul i64 $words, 4
  call void @llvm.memcpy.p0.p0.i64(ptr %params, ptr @words, i64 %bytes, i1 false)
  %columns = trunc i64 %width to i32
  %rows = trunc i64 %height to i32
  store i32 %columns, ptr %params
  %second = getelementptr i32, ptr %params, i32 1
  store i32 %rows, ptr %second
  %with_out = insertvalue [4 x ptr] [ptr @constants, ptr @tables, ptr null, ptr null], ptr %out, 2
  %with_in = insertvalue [4 x ptr] %with_out, ptr %in, 3
  store [4 x ptr] %with_in, ptr %buffers
  %fault = call i32 @kernel(ptr %params, ptr %buffers, i32 0, i32 %rows)
  %is_sound = icmp eq i32 %fault, 0
  br i1 %is_sound, label %done, label %unsupported
done:
  ret i32 0
bad_handle:
  ret i32 2
unsupported:
  ret i32 4
}
