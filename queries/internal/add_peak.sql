INSERT INTO _configured_peaks VALUES ($pattern, $dtype, $flops, $bandwidth, $place)
