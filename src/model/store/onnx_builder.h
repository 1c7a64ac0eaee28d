#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace onnx {
class ModelProto;
}

namespace saccade::model {

// Writes an FP32 ONNX file of opset 17. Values are known by the names that these methods return.
class OnnxBuilder {
 public:
  using Integers = std::vector<std::int64_t>;

  struct Attribute {
    std::string name;
    std::variant<Integers, float> value;
  };

  explicit OnnxBuilder(const std::string& graph_name);
  ~OnnxBuilder();
  OnnxBuilder(const OnnxBuilder&) = delete;
  OnnxBuilder& operator=(const OnnxBuilder&) = delete;

  std::string input(const std::string& name, const Integers& shape);
  std::string constant(const Integers& shape, std::span<const float> values);
  std::string constant(const Integers& values);
  std::string node(const std::string& type, const std::vector<std::string>& inputs,
                   const std::vector<Attribute>& attributes = {});

  // Makes the latest node's value an output of the graph, under this name.
  void output_latest(const std::string& name, const Integers& shape);

  std::string serialize() const;

 private:
  std::unique_ptr<onnx::ModelProto> model_;
};

}  // namespace saccade::model
