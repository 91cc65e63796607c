"""A Protobuf record whose schema has two files, made without a compiler."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2, wrappers_pb2

FEATURES_FILE = text_format.Parse(
    """name: "features.proto" package: "bank" syntax: "proto3"
    dependency: ["google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
    enum_type {name: "Job" value {name: "NURSE" number: 0} value {name: "CLERK" number: 1}}
    message_type {name: "Features"
      field {name: "debts" number: 1 type: TYPE_INT64}
      field {name: "account_no" number: 2 type: TYPE_INT64}
      field {name: "rate" number: 3 type: TYPE_FLOAT}
      field {name: "job" number: 4 type: TYPE_ENUM type_name: ".bank.Job"}
      field {name: "since" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
      field {name: "until" number: 6 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
      field {name: "income" number: 7 type: TYPE_MESSAGE type_name: ".google.protobuf.DoubleValue"}
      field {name: "age" number: 8 type: TYPE_INT32 oneof_index: 0 proto3_optional: true}
      field {name: "vector" number: 9 type: TYPE_DOUBLE label: LABEL_REPEATED}
      oneof_decl {name: "_age"}}""",
    descriptor_pb2.FileDescriptorProto(),
)
RECORD_FILE = text_format.Parse(
    """name: "record.proto" package: "bank" syntax: "proto3" dependency: "features.proto"
    message_type {name: "Unused"}
    message_type {name: "Log" nested_type {name: "Loan"
      field {name: "id" number: 1 type: TYPE_STRING}
      field {name: "features" number: 2 type: TYPE_MESSAGE type_name: ".bank.Features"}
      field {name: "prediction" number: 3 type: TYPE_INT32}
      field {name: "model_version" number: 4 type: TYPE_STRING}
      field {name: "probabilities" number: 5 type: TYPE_MESSAGE type_name: ".bank.Log.Loan.ProbabilitiesEntry"
             label: LABEL_REPEATED}
      nested_type {name: "ProbabilitiesEntry" options {map_entry: true}
        field {name: "key" number: 1 type: TYPE_INT32} field {name: "value" number: 2 type: TYPE_DOUBLE}}}}""",
    descriptor_pb2.FileDescriptorProto(),
)

_pool = descriptor_pool.DescriptorPool()
for _known in (timestamp_pb2, wrappers_pb2):
    _pool.AddSerializedFile(_known.DESCRIPTOR.serialized_pb)
for _file in (FEATURES_FILE, RECORD_FILE):
    _pool.Add(_file)

LOAN = text_format.Parse(
    """id: "p" model_version: "v3" probabilities [{key: 0 value: 1}, {key: 1 value: 0}]
    features {account_no: 9007199254740993 rate: 0.1 since {seconds: 60} until {seconds: 9223372036854775807}
              income {value: 0} vector: [1.5, nan]}""",
    message_factory.GetMessageClass(_pool.FindMessageTypeByName("bank.Log.Loan"))(),
)
LOAN_AS_READ = {
    "id": "p",
    "model_version": "v3",
    "prediction": 0,
    "probabilities": {"0": 1, "1": 0},
    "features": {"debts": 0, "account_no": 2**53 + 1, "rate": 0.1, "job": "NURSE", "since": "1970-01-01T00:01:00Z"}
    | {"until": 2**63 - 1, "income": 0, "age": None, "vector": [1.5, None]},
}
