# Needs protoc and libprotobuf 3.15+ (on Debian: protobuf-compiler and libprotobuf-dev).
PROTO ?= ../../proto
BUILD ?= build

$(BUILD)/saxpy: saxpy.cc $(wildcard $(PROTO)/*.proto)
	mkdir -p $(BUILD)
	protoc -I $(PROTO) --cpp_out=$(BUILD) $(PROTO)/*.proto
	cd $(BUILD) && $(CXX) -std=c++17 -c *.pb.cc
	$(CXX) -std=c++17 -O2 -I $(BUILD) saxpy.cc $(BUILD)/*.pb.o -lprotobuf -pthread -o $@
