using System;
using System.Collections.Generic;
using System.Text.Json.Serialization;
using Cratis.Arc.Queries.ModelBound;
using Cratis.Chronicle.Projections.ModelBound;
using MongoDB.Driver;

namespace Shop.Views;

[ReadModel]
[FromEvent<PurchaseStarted>]
[FromEvent<PurchaseDispatched>]
public record Parcel(
    Guid Id,
    Guid ReaderId,
    decimal Total,
    DateTimeOffset StartedAt,
    ulong Receipt,
    ParcelDelivery Delivery,
    IEnumerable<ParcelBook> Books,
    string? Voucher,
    string? Courier,
    int? Grams,
    TimeSpan? Transit)
{
    public static IEnumerable<Parcel> All(IMongoCollection<Parcel> collection) =>
        collection.Find(_ => true).ToList();
}

public enum ParcelDelivery { Post = 0, Locker = 1, Counter = 2 }

public record ParcelBook(string Title, int Copies);
