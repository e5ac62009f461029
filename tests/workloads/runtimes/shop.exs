# Says "ready", and after a line of input works until it is ended.
defmodule Shop.Till do
  def sell(items), do: {Enum.map(items, fn item -> {paid?(item)} end)}
  defp paid?(count), do: {count_up(count, 0) > 0}
  defp count_up(0, sum), do: sum
  defp count_up(count, sum), do: count_up(count - 1, rem(sum * 31 + count, 65_536))
  def serve(items), do: sell(items) && serve(items)
end

IO.puts("ready")
IO.gets("")
Shop.Till.serve([100_000])
